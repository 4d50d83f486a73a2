package launch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// contents identifies a file, so that a stale copy on another host is never run.
type contents struct {
	Size int64
	Sum  [sha256.Size]byte
}

func openContents(path string) (f *os.File, c contents, err error) {
	if f, err = os.Open(path); err != nil {
		return nil, c, err
	}
	hash := sha256.New()
	c.Size, err = io.Copy(hash, f)
	hash.Sum(c.Sum[:0])
	return f, c, err
}

// The lines with which a host asks for gompirun, and says that its agent runs.
const askLine, readyLine = "gompirun: send yourself", "gompirun: agent ready"

// agentFile is where bootScript runs the agent from.
const agentFile, agentFD = "/proc/self/fd/9", 9

// bootScript turns a shell on a host into an agent. It reads a header, and runs the
// host's gompirun if that is the same file. Otherwise it reads gompirun itself into
// a file that it has already unlinked.
//
// The script holds no text of the user's. It goes through login shells of any kind
// within single quotes, so it is one line without those, backslashes or bangs.
var bootScript = strings.Join(strings.Fields(`
	read -r sum size system; IFS= read -r own;
	run() { export `+agentVariable+`="${`+agentVariable+`:-`+overStdio+`}"; exec `+agentFile+`; };
	[ "$(uname -sm)" = "$system" ] || { echo "this host runs $(uname -sm), and gompirun $system" >&2; exit 126; };
	if [ -f "$own" ] && [ -r "$own" ] && [ -x "$own" ]; then
		exec 9<"$own"; case "$(sha256sum <&9 2>/dev/null)" in "$sum"*) run;; esac;
	fi;
	for dir in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm "$HOME"; do
		file=$(mktemp "$dir/gompirun.XXXXXXXX" 2>/dev/null) || continue;
		chmod 700 "$file"; [ -x "$file" ] || { rm -f "$file"; continue; };
		exec 8>"$file" 9<"$file"; rm -f "$file";
		echo "`+askLine+`"; head -c "$size" >&8 && exec 8>&- && run; exit 126;
	done;
	echo "no temporary or home directory lets gompirun run a file" >&2; exit 126`), " ")

// A parcel is this program, ready to be sent to bootScript.
type parcel struct {
	contents
	path   string // A path that stays valid on this host.
	file   *os.File
	system string
}

func packSelf() (p parcel, err error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return p, err
	}
	p.system = unix.ByteSliceToString(name.Sysname[:]) + " " + unix.ByteSliceToString(name.Machine[:])
	if p.path, err = Executable(); err == nil {
		p.file, p.contents, err = openContents(p.path)
	}
	return p, err
}

// header names a path at which the host may have the program already.
func (p parcel) header(path string) string {
	if strings.Contains(path, "\n") {
		path = ""
	}
	return fmt.Sprintf("%x %d %s\n%s\n", p.Sum, p.Size, p.system, path)
}

func (p parcel) body() io.Reader { return io.NewSectionReader(p.file, 0, p.Size) }
