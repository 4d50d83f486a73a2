package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxLine is the most that a stream holds back. A longer line keeps the
	// sink to itself and passes through in pieces.
	maxLine = 1 << 20
	// maxStall is how long in all such a line may keep the sink idle. Its
	// writer could be waiting for a rank that is waiting to write.
	maxStall = 2 * time.Second
	// promptDelay is how long a possible prompt is held back.
	promptDelay = 100 * time.Millisecond
	// A stream's reads grow from minRead to maxRead as it proves busy.
	minRead, maxRead = 1 << 10, 64 << 10
)

// A stream carries one rank's standard output or error to a sink, by lines.
type stream struct {
	pipe *os.File
	sink *sink
	tag  string
	// noise is a line that is left out.
	noise []byte

	finished atomic.Bool // What is not in the pipe by now will not be awaited.
	held     []byte      // Read and not yet written: part of one line.
	readSize int
}

// copy forwards the stream to its end, and returns the sink's error.
func (s *stream) copy() error {
	for {
		var deadline time.Time
		if s.sink.prompts && len(s.held) > 0 {
			deadline = time.Now().Add(promptDelay)
		}
		ready, readErr := s.fill(deadline)
		if readErr != nil {
			ready = len(s.held)
		}
		err := s.emit(s.held[:ready])
		s.held = slices.Delete(s.held, 0, ready)
		if err == nil && len(s.held) >= maxLine {
			err = s.copyLongLine()
		}
		if err != nil || readErr != nil && !errors.Is(readErr, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (s *stream) emit(text []byte) error {
	if s.noise != nil {
		text = bytes.ReplaceAll(text, s.noise, nil)
	}
	if len(text) == 0 {
		return nil
	}
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	return s.sink.put(s, text)
}

// copyLongLine keeps the sink until the held line ends or stalls.
func (s *stream) copyLongLine() error {
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	for allowance := maxStall; ; {
		if err := s.sink.put(s, s.held); err != nil {
			return err
		}
		s.held = s.held[:0]
		deadline := time.Now().Add(allowance)
		if ready, readErr := s.fill(deadline); ready > 0 || readErr != nil {
			err := s.sink.put(s, s.held[:ready])
			s.held = slices.Delete(s.held, 0, ready)
			return err
		}
		allowance = time.Until(deadline)
	}
}

// fill reads once, and returns how much of s.held is whole lines.
func (s *stream) fill(deadline time.Time) (ready int, err error) {
	s.readSize = max(s.readSize, minRead)
	old := len(s.held)
	s.held = slices.Grow(s.held, s.readSize)
	n, err := s.read(s.held[old:old+s.readSize], deadline)
	s.held = s.held[:old+n]
	if n == s.readSize {
		s.readSize = min(2*n, maxRead)
	}
	if i := bytes.LastIndexByte(s.held[old:], '\n'); i >= 0 {
		ready = old + i + 1
	}
	return ready, err
}

// read sets its deadline and then looks at finished, while finish does the
// reverse, so no read that finish misses can block.
func (s *stream) read(p []byte, deadline time.Time) (n int, err error) {
	_ = s.pipe.SetReadDeadline(deadline) // Pipes support deadlines.
	if !s.finished.Load() {
		if n, err = s.pipe.Read(p); err == nil || !s.finished.Load() {
			return n, err
		}
	}
	raw, err := s.pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// finish makes an empty pipe count as ended, even if a process outside the job
// has been handed its other end.
func (s *stream) finish() {
	s.finished.Store(true)
	_ = s.pipe.SetReadDeadline(time.Now()) // The pipe may be closed already.
}
