package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // For the page.
	"encoding/base64"
	"encoding/json"
	"strings"
)

// The page is fixed text, a script, and the digest as JSON, from which the script makes
// text nodes. Package html/template would add a megabyte to every program.
var (
	//go:embed page.html
	page string
	//go:embed page.js
	script string
)

func (d *digest) writePage(path string) error {
	data, err := json.Marshal(d) // It escapes <, > and &, so nothing can end its element.
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(script))
	blanks := strings.NewReplacer("{{data}}", string(data), "{{script}}", script, "{{hash}}", base64.StdEncoding.EncodeToString(sum[:]))
	return replace(path, func(w *bufio.Writer) { _, _ = blanks.WriteString(w, page) })
}
