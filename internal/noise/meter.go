package noise

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
)

// The variables by which a rank and its watcher find each other.
const (
	// WatcherVariable holds the address of the watcher that gompirun keeps for a host.
	WatcherVariable = "GOMPIRUN_WATCHER"
	// HelperVariable makes gompirun the watcher of whoever made its standard input.
	HelperVariable = "GOMPIRUN_WATCH"
)

// An Intruder is a process that ran while a thread of the rank, put off the same core,
// was ready to go on.
type Intruder struct {
	Command string
	PID     int // Zero if there is none to give.
	Time    time.Duration
}

// An Answer is what a watcher says, in JSON, to each byte that a rank sends it.
type Answer struct {
	Intruders []Intruder `json:",omitempty"` // The worst is first.
	// Blind says why the intruders are unknown, if so.
	Blind string `json:",omitempty"`
}

// A Sample is a process's noise since its meter started.
type Sample struct {
	Host           string
	PID            int
	Elapsed, Delay time.Duration
	// Unknown says why the delay is, if so.
	Unknown string `json:",omitempty"`
	Answer
}

// patience is how long a rank waits for its watcher.
const patience = 10 * time.Second

// A Meter measures this process's noise. Its methods are safe from any goroutine.
type Meter struct {
	start  time.Time
	before time.Duration

	mu      sync.Mutex
	watcher net.Conn // Nil once last is final.
	answers *json.Decoder
	helper  *exec.Cmd
	last    Answer
}

// Start starts a meter. In a job of gompirun's it turns to the host's watcher.
// Otherwise it starts a gompirun from PATH as its own.
func Start(info bootstrap.Info) *Meter {
	m := new(Meter)
	var err error
	if address := os.Getenv(WatcherVariable); info.Launched && address != "" {
		m.watcher, err = bootstrap.DialOnHost(address, info.Secret, info.Rank)
	} else {
		err = m.startHelper()
	}
	if err != nil {
		m.hangUp(err)
	} else {
		m.answers = json.NewDecoder(m.watcher)
		m.ask() // The watch has begun by the first answer.
	}
	m.start = time.Now()
	m.before, _ = Delay() // Read reports it.
	return m
}

func (m *Meter) startHelper() error {
	path, err := exec.LookPath("gompirun")
	if err != nil {
		return errors.New("that takes gompirun, which is not in PATH")
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer theirs.Close()
	if m.watcher, err = net.FileConn(ours); err != nil {
		return err
	}
	// It ends with its input, so it can stay out of the reach of the job's signals.
	helper := &exec.Cmd{
		Path: path, Args: []string{"gompi-watcher"}, Env: []string{HelperVariable + "=1"},
		Stdin: theirs, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err = helper.Start(); err == nil {
		m.helper = helper
	}
	return err
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "watcher"), os.NewFile(uintptr(ends[1]), "watcher"), nil
}

// ask brings last up to date.
func (m *Meter) ask() {
	if m.watcher == nil {
		return
	}
	var a Answer
	_ = m.watcher.SetDeadline(time.Now().Add(patience)) // The write fails too.
	_, err := m.watcher.Write([]byte{0})
	if err == nil {
		err = m.answers.Decode(&a)
	}
	if err != nil {
		m.hangUp(fmt.Errorf("gompirun's watcher does not answer: %w", err))
	} else if m.last = a; a.Blind != "" {
		m.hangUp(nil)
	}
}

func (m *Meter) hangUp(why error) {
	if why != nil {
		m.last = Answer{Blind: why.Error()}
	}
	if m.watcher != nil {
		m.watcher.Close()
	}
	if m.helper != nil {
		_ = m.helper.Process.Kill() // It has nothing to save.
		_ = m.helper.Wait()
	}
	m.watcher, m.helper = nil, nil
}

// Read returns the noise so far. After Close, the intruders are those last read.
func (m *Meter) Read() Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ask()
	s := Sample{PID: os.Getpid(), Elapsed: time.Since(m.start), Answer: m.last}
	s.Host, _ = os.Hostname() // It only labels a line.
	if delay, err := Delay(); err != nil {
		s.Unknown = err.Error()
	} else {
		s.Delay = max(delay-m.before, 0) // A thread that ends takes its delay along.
	}
	return s
}

// Close ends the watch.
func (m *Meter) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hangUp(nil)
}
