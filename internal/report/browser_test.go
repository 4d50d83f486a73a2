package report

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
)

// A browser is a tab of a headless chromium, driven by the DevTools protocol over a
// pair of pipes. No name resolves in it.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	session string
	calls   int
	// events counts those that it has sent, by method.
	events map[string]int
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	systest.Need(t, err)
	cmd := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars",
		"--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 { // It does not start as root otherwise.
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, in, err := os.Pipe()
	require.NoError(t, err)
	out, answers, err := os.Pipe()
	require.NoError(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{commands, answers}, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait() // It was killed.
		in.Close()
		out.Close()
	})
	require.NoError(t, out.SetReadDeadline(time.Now().Add(5*time.Minute)))

	b := &browser{t: t, in: in, out: bufio.NewReader(out), events: map[string]int{}}
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", object{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 1200, "height": 1000, "deviceScaleFactor": 1, "mobile": false}, nil)
	return b
}

// next returns the id and the result of the next message, which is zero for an event.
func (b *browser) next() (id int, result json.RawMessage) {
	text, err := b.out.ReadBytes(0)
	require.NoError(b.t, err)
	var m struct {
		ID            int
		Method        string
		Result, Error json.RawMessage
	}
	require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &m))
	require.Empty(b.t, string(m.Error))
	require.NotContains(b.t, []string{"Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"}, m.Method, "%s", text)
	b.events[m.Method]++
	return m.ID, m.Result
}

// call decodes a method's result into result, unless that is nil.
func (b *browser) call(method string, params object, result any) {
	b.calls++
	text, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{b.calls, b.session, method, params})
	require.NoError(b.t, err)
	_, err = b.in.Write(append(text, 0))
	require.NoError(b.t, err)
	id, answer := b.next()
	for id != b.calls {
		id, answer = b.next()
	}
	if result != nil {
		require.NoError(b.t, json.Unmarshal(answer, result))
	}
}

// open loads a file, which must ask for nothing else.
func (b *browser) open(path string) {
	clear(b.events)
	b.call("Page.navigate", object{"url": "file://" + path}, nil)
	for b.text(`String(document.readyState === "complete" && location.protocol)`) != "file:" || b.events["Page.loadEventFired"] == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	require.Equal(b.t, 1, b.events["Network.requestWillBeSent"])
}

// text returns the value of an expression that makes a string.
func (b *browser) text(expression string) string {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": expression}, &answer)
	require.Empty(b.t, string(answer.ExceptionDetails))
	return answer.Result.Value
}

// mouse moves the pointer to a place that is given as fractions of an element, and clicks
// if asked.
func (b *browser) mouse(selector string, x, y float64, click bool) {
	var box struct{ X, Y, Width, Height float64 }
	require.NoError(b.t, json.Unmarshal([]byte(b.text(`{ const e = document.querySelector(`+quote(selector)+`);
		e.scrollIntoView({block: "center"}); JSON.stringify(e.getBoundingClientRect()) }`)), &box))
	kinds := []string{"mouseMoved"}
	if click {
		kinds = append(kinds, "mousePressed", "mouseReleased")
	}
	for _, kind := range kinds {
		b.call("Input.dispatchMouseEvent", object{
			"type": kind, "x": box.X + x*box.Width, "y": box.Y + y*box.Height, "button": "left", "clickCount": 1,
		}, nil)
	}
}

func (b *browser) click(selector string) { b.mouse(selector, 0.5, 0.5, true) }

// screenshot returns the window as a PNG.
func (b *browser) screenshot() []byte {
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &picture)
	return picture.Data
}
