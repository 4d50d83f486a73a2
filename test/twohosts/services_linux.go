package twohosts

import (
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

const sshdConfig = `HostKey DIR/hostkey
AuthorizedKeysFile DIR/home/.ssh/id_ed25519.pub
StrictModes no
PasswordAuthentication no
UsePAM no
SetEnv TMPDIR=DIR/local/tmp
`

// StartSSH lets plain ssh log in from either host to either host.
func (b *Bed) StartSSH() {
	b.t.Helper()
	Need(b.t, "ssh", "ssh-keygen", "/usr/sbin/sshd")
	b.Write("sshd.conf", strings.ReplaceAll(sshdConfig, "DIR", b.Dir))
	b.Write("home/.ssh/config", "KexAlgorithms curve25519-sha256\nHostKeyAlias bed\n")
	b.N1.Shell(`for key in hostkey home/.ssh/id_ed25519; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "bed $(cat hostkey.pub)" >home/.ssh/known_hosts`)
	for _, h := range b.Hosts() {
		h.Shell(`mkdir /run/sshd; /usr/sbin/sshd -f "$PWD/sshd.conf" -E "$PWD/sshd.log"`)
		b.await("sshd.log", func() bool { return h.Command("test", "-e", "/run/sshd.pid").Run() == nil })
	}
}

// PMIx needs a TmpFS of each node's own. The nodes claim two CPUs on any machine.
const slurmConfig = `ClusterName=bed
SlurmctldHost=n1
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR/local
SlurmdSpoolDir=/run/slurmd
TmpFS=/run
SlurmctldLogFile=DIR/slurm.log
SlurmdLogFile=DIR/slurm.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=n[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
`

// StartSlurm makes the hosts a cluster of two nodes with two CPUs each.
func (b *Bed) StartSlurm() {
	b.t.Helper()
	Need(b.t, "/usr/sbin/munged", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "srun")
	b.Write("slurm.conf", strings.ReplaceAll(slurmConfig, "DIR", b.Dir))
	b.Write("cgroup.conf", "CgroupPlugin=cgroup/v1\n") // A host's /sys has no cgroups to find.
	b.N1.Shell(`mungekey --create --keyfile munge.key
		munged --force --key-file "$PWD/munge.key" --socket "$PWD/munge.sock" --pid-file /run/munged.pid \
			--seed-file /run/munged.seed --log-file "$PWD/munge.log"
		slurmctld`)
	b.await("slurm.log", func() bool { return b.N1.Command("scontrol", "ping").Run() == nil })
	for _, h := range b.Hosts() {
		h.Shell("mkdir /run/slurmd; slurmd")
	}
	b.ClearSlurm()
}

// ClearSlurm cancels all jobs, and waits until the next one need not queue. A
// killed srun leaves its allocation behind.
func (b *Bed) ClearSlurm() {
	b.t.Helper()
	const idle = "scancel --quiet --user root; squeue --noheader; sinfo --noheader --format '%D %t'"
	b.await("slurm.log", func() bool { return b.N1.Shell(idle) == "2 idle\n" })
}

// await polls, and shows a log if that lasts too long.
func (b *Bed) await(log string, done func() bool) {
	b.t.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > Watchdog {
			text, _ := os.ReadFile(b.Path(log))
			require.FailNow(b.t, "a service does not start", "%s", text)
		}
	}
}
