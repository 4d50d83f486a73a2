//go:build cluster && linux

package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSSH(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.StartSSH()
	// Only n1 has the programs, and n2 has another cg.
	b.N1.Shell("cp bin/gompirun bin/cg local/")
	b.N2.Shell("cp /bin/false local/cg")
	gompirun := func(t *testing.T, args ...string) *job {
		return b.newJob(t).start(b.N1, append([]string{"local/gompirun"}, args...)...)
	}
	const files = "find local home /dev/shm"

	t.Run("a bare host keeps nothing", func(t *testing.T) {
		before := b.N2.Shell(files)
		requireZeta(t, gompirun(t, "-host", "n1,n2", "-n", "4", "local/cg").succeed())
		assert.Equal(t, before, b.N2.Shell(files))
	})
	t.Run("one connection per host", func(t *testing.T) {
		logins := func() int { return strings.Count(b.N1.Shell("cat sshd.log"), "Accepted publickey") }
		before := logins()
		assert.Equal(t, strings.Repeat("n2\n", 5), gompirun(t, "-host", "root@n2:5", "hostname").succeed())
		assert.Equal(t, before+1, logins())
	})
	t.Run("temporary files may not be run", func(t *testing.T) {
		b.N2.Shell("mount -t tmpfs -o noexec tmpfs local/tmp")
		assert.Equal(t, "n2\n", gompirun(t, "-host", "n2", "hostname").succeed())
	})
	t.Run("text stays text", func(t *testing.T) {
		const text = "it's \"$(touch x)\" `y` \\ ! * ; \xff\n"
		j := gompirun(t, "-host", "n2", "-x", "V="+text, "-wdir", "/usr", "sh", "-c", `printf '%s|' "$V" "$PWD" "$@"`, "sh", text, "")
		assert.Equal(t, text+"|/usr|"+text+"||", j.succeed())
	})
	t.Run("a host refuses", func(t *testing.T) {
		j := gompirun(t, "-host", "n1,nobody@n2", "sleep", "600")
		assert.Equal(t, 1, j.wait())
		assert.Contains(t, j.output(), "Permission denied")
		assert.Contains(t, j.output(), "gompirun: host nobody@n2: ssh exited with status 255\n")
	})
	for name, kill := range map[string]func(j *job){
		"ssh":   func(j *job) { j.kill(b.N1, "ssh -T") },
		"sshd":  func(j *job) { j.kill(b.N2, "sshd: root@") },
		"agent": func(j *job) { j.kill(b.N2, "gompi-supervisor") },
	} {
		t.Run(name+" is killed", func(t *testing.T) {
			j := gompirun(t, "-host", "n1:2,n2:2", "rank", "wait", "3")
			j.ready()
			kill(j)
			assert.Equal(t, 1, j.wait())
			assert.Contains(t, j.output(), "gompirun: rank 2: lost the connection to its host n2\n")
			assert.Regexp(t, "^2 ", j.mark("saw", 0))
		})
	}
}

func TestIPv6Only(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	for _, h := range b.Hosts() {
		h.Shell("ip -4 address flush dev eth0; ip address add fd77::" + h.Name[1:] + "/64 dev eth0 nodad")
	}
	b.StartSSH()
	requireZeta(t, b.newJob(t).start(b.N1, "gompirun", "-host", "[fd77::1]:2,fd77::2", "-n", "4", "cg").succeed())
	j := b.newJob(t)
	for _, h := range b.Hosts() {
		j.start(h, "GOMPI_SIZE=2", "GOMPI_ADDRESS=[fd77::2]:7000", "GOMPI_SECRET=sixteen-or-more-characters",
			"GOMPI_RANK="+map[string]string{"n1": "1", "n2": "0"}[h.Name], "cg")
	}
	requireZeta(t, j.succeed())
}
