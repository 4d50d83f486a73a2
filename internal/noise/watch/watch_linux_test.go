package watch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise"
)

// roleVariable makes the test binary a "victim", which watches itself.
const roleVariable = "TEST_ROLE"

// An outcome is what a victim has seen.
type outcome struct {
	noise.Sample
	Rival int
}

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "" {
		m.Run()
		return
	}
	o, err := compete()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// compete computes beside a busy shell on one CPU, until that has taken enough.
func compete() (o outcome, err error) {
	secret := []byte("secret")
	entry, err := Serve(1, secret)
	if err != nil {
		return o, err
	}
	os.Setenv(noise.WatcherVariable, strings.TrimPrefix(entry, noise.WatcherVariable+"="))
	runtime.LockOSThread()
	var cpus unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cpus); err != nil {
		return o, err
	}
	for cpu := 0; cpus.Count() > 1; cpu++ {
		cpus.Clear(cpu)
	}
	if err := unix.SchedSetaffinity(0, &cpus); err != nil {
		return o, err
	}
	m := noise.Start(bootstrap.Info{Launched: true, Secret: secret})
	defer m.Close()
	rival := exec.Command("sh", "-c", "while :; do :; done")
	rival.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := rival.Start(); err != nil {
		return o, err
	}
	for o.Rival = rival.Process.Pid; o.Blind == "" && o.Elapsed < time.Minute && o.lostToRival().Time < lost; o.Sample = m.Read() {
		for start := time.Now(); time.Since(start) < lost/2; {
			continue
		}
	}
	return o, nil
}

const lost = 100 * time.Millisecond

func (o outcome) lostToRival() (in noise.Intruder) {
	if i := slices.IndexFunc(o.Intruders, func(in noise.Intruder) bool { return in.PID == o.Rival }); i >= 0 {
		in = o.Intruders[i]
	}
	return in
}

func needEBPF(t *testing.T) {
	if err := Probe(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func TestARivalIsNamedAndTimed(t *testing.T) {
	needEBPF(t)
	for name, flags := range map[string]uintptr{"in this name space": 0, "in a container": unix.CLONE_NEWPID} {
		t.Run(name, func(t *testing.T) {
			victim := exec.Command("/proc/self/exe")
			victim.Env = append(os.Environ(), roleVariable+"=victim", "GORACE=atexit_sleep_ms=0")
			victim.Stderr, victim.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: flags}
			out, err := victim.Output()
			require.NoError(t, err)
			var o outcome
			require.NoError(t, json.Unmarshal(out, &o))
			require.Empty(t, o.Blind)
			assert.Equal(t, "sh", o.lostToRival().Command)
			assert.GreaterOrEqual(t, o.lostToRival().Time, lost)
			assert.GreaterOrEqual(t, o.Delay, lost/2, "the kernel's own count")
			for _, in := range o.Intruders {
				assert.NotEqual(t, o.PID, in.PID)
			}
		})
	}
}

func TestOnlyTheWatchedAreRecorded(t *testing.T) {
	needEBPF(t)
	tr, err := attach(2)
	require.NoError(t, err)
	defer tr.close()
	victim := exec.Command("/proc/self/exe")
	victim.Env = append(os.Environ(), roleVariable+"=victim", "GORACE=atexit_sleep_ms=0")
	require.NoError(t, victim.Run()) // It is preempted, but is another tracer's.
	for _, name := range []string{charges, seated} {
		key, err := tr.Maps[name].NextKeyBytes(nil)
		require.NoError(t, err)
		assert.Nil(t, key, name)
	}
}

func TestEveryChargeIsRead(t *testing.T) {
	needEBPF(t)
	tr, err := attach(2)
	require.NoError(t, err)
	defer tr.close()
	const victim, gone = 1 << 30, 1 << 29 // No process has these.
	put := func(c charge, thread string, d time.Duration) {
		copy(c.Thread[:], thread)
		require.NoError(t, tr.Maps[charges].Put(c, d))
	}
	for i := range 3 * batch {
		put(charge{Victim: victim, PID: gone}, fmt.Sprint("worker", i), time.Second)
		put(charge{Victim: victim + 1, PID: gone}, fmt.Sprint("worker", i), time.Hour)
	}
	put(charge{Victim: victim}, "swapper/0", 2)
	put(charge{Victim: victim}, "swapper/1", 2)
	put(charge{Victim: victim}, "", 3)
	got, err := tr.intruders(victim)
	require.NoError(t, err)
	require.Len(t, got, 3)
	assert.Equal(t, 3*batch*time.Second, got[0].Time)
	assert.Equal(t, []noise.Intruder{
		{Command: "nothing (a CPU quota, or a move between cores)", Time: 4}, {Command: "processes too many to list", Time: 3},
	}, got[1:])
}
