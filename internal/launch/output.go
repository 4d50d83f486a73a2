package launch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// reportWait is how long a blocked standard error may delay a failure's news.
const reportWait = 100 * time.Millisecond

// output forwards what ranks write to the launcher's own output.
type output struct {
	stdout, stderr *sink // The same if both lead to one file.
	tag            bool
	streams        []*stream
	copying        sync.WaitGroup
	reported       chan struct{} // Closed once the failure has been printed.
}

// An outputStyle is how the launcher's outputs are to be written.
type outputStyle struct {
	Tag bool
	// Merged is set if standard output and error lead to one file.
	Merged                       bool
	StdoutPrompts, StderrPrompts bool
}

func styleOf(cfg Config) outputStyle {
	outInfo, _ := os.Stdout.Stat()
	errInfo, _ := os.Stderr.Stat()
	alone := cfg.size() == 1
	return outputStyle{
		Tag: cfg.TagOutput, Merged: os.SameFile(outInfo, errInfo),
		StdoutPrompts: alone || isTerminal(os.Stdout), StderrPrompts: alone || isTerminal(os.Stderr),
	}
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func newOutput(style outputStyle, stdout, stderr io.Writer) *output {
	o := &output{stdout: &sink{w: stdout, prompts: style.StdoutPrompts}, tag: style.Tag, reported: make(chan struct{})}
	if o.stderr = o.stdout; !style.Merged {
		o.stderr = &sink{w: stderr, prompts: style.StderrPrompts}
	}
	return o
}

// tagOf returns what starts each of a rank's lines.
func (o *output) tagOf(rank int) string {
	if !o.tag {
		return ""
	}
	return fmt.Sprintf("[%d] ", rank)
}

// pipe returns a file that leads into a stream, of which the sink is set.
func (o *output) pipe(s *stream) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.pipe, o.streams = r, append(o.streams, s)
	return w, nil
}

// start begins to forward. If a sink fails, a stream calls failed and then
// closes its pipe, so that the rank finds out as it would without a launcher.
func (o *output) start(failed func(error)) {
	for _, s := range o.streams {
		o.copying.Go(func() {
			defer s.pipe.Close()
			if err := s.copy(); err != nil {
				failed(err)
			}
		})
	}
}

// report prints the job's failure. It is called at most once.
func (o *output) report(text string) {
	go func() {
		defer close(o.reported)
		launcher := &stream{sink: o.stderr}
		_ = launcher.emit([]byte(message(text))) // There is nowhere else to say it.
	}()
	select {
	case <-o.reported:
	case <-time.After(reportWait):
	}
}

// drain forwards what the pipes hold by now, unless abandon is closed first.
func (o *output) drain(abandon <-chan struct{}) {
	for _, s := range o.streams {
		s.finish()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.copying.Wait()
		o.stdout.finish()
		o.stderr.finish()
	}()
	select {
	case <-done:
	case <-abandon:
	}
}

// A sink is an output that streams share. No line holds text from two of them.
type sink struct {
	// prompts is set if unfinished lines should show after a short wait.
	prompts bool

	mu      sync.Mutex
	w       io.Writer
	last    *stream // The last to write.
	midline bool    // Its text did not end a line.
	shared  bool    // More than one stream has written.
	buf     []byte
}

// put writes text for a stream, first ending another's open line. It needs mu.
func (k *sink) put(from *stream, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	k.buf = k.buf[:0]
	if k.last != from && k.last != nil {
		if k.midline {
			k.buf = append(k.buf, '\n')
		}
		k.midline, k.shared = false, true
	}
	k.last = from
	for line := range bytes.Lines(text) {
		if !k.midline {
			k.buf = append(k.buf, from.tag...)
		}
		k.buf = append(k.buf, line...)
		k.midline = line[len(line)-1] != '\n'
	}
	_, err := k.w.Write(k.buf)
	return err
}

// finish ends the last line, unless the output is one stream's exact bytes.
func (k *sink) finish() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.midline && (k.shared || k.last.tag != "") {
		_ = k.put(k.last, []byte{'\n'}) // No rank's text is at stake.
	}
}
