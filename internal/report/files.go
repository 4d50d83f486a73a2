package report

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gompi/gompi/internal/meter"
)

// The files in a profile's directory.
const (
	profileFile = "profile.json"
	reportFile  = "report.html"
)

// absolute returns paths that outlast a change of directory.
func absolute(files meter.Files) (_ meter.Files, err error) {
	for _, path := range []*string{&files.Profile, &files.Trace} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return files, err
}

// rewritable reports whether a path is no pipe or device, which can be written only once.
func rewritable(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular() || info.IsDir()
}

func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
}

// fill writes a file. The writer keeps its first error, so content need not check.
func fill(path string, content func(*bufio.Writer)) error {
	f, err := create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	content(w)
	return errors.Join(w.Flush(), f.Close())
}

// replace is fill for a file that is always whole.
func replace(path string, content func(*bufio.Writer)) error {
	draft := path + "." + rand.Text() + ".tmp"
	err := fill(draft, content)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		os.Remove(draft)
	}
	return err
}

// write writes all files that it can, and returns their summary.
func (j *job) write() (summary string, err error) {
	if dir := j.files.Profile; dir != "" {
		d := digestOf(&j.Profile)
		summary = d.summary()
		if err = cmp.Or(j.writeProfile(filepath.Join(dir, profileFile)), d.writePage(filepath.Join(dir, reportFile))); err != nil {
			err = fmt.Errorf("writing the profile to %s: %w", dir, err)
		} else {
			summary += fmt.Sprintf("wrote %s and %s\n", filepath.Join(dir, reportFile), profileFile)
		}
	}
	if path := j.files.Trace; path != "" {
		if failed := fill(path, j.writeTrace); failed != nil {
			return summary, errors.Join(err, fmt.Errorf("writing the trace: %w", failed))
		}
		summary += j.traceSummary()
	}
	return summary, err
}

func (j *job) writeProfile(path string) error {
	data, err := json.Marshal(&j.Profile)
	if err != nil {
		return err
	}
	return replace(path, func(w *bufio.Writer) { fmt.Fprintf(w, "%s\n", data) })
}
