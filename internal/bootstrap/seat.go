package bootstrap

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"os"
	"runtime"

	"github.com/gompi/gompi/internal/auth"
)

const hostIDSize = 12

// hostID is equal for processes that reach each other over loopback.
func hostID() []byte {
	// What a system does not tell counts as empty.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	sum := sha256.Sum256(fmt.Appendln(boot, name, network))
	return sum[:hostIDSize]
}

// A seat is where a rank runs, which ranks tell each other if no gompirun does.
type seat struct {
	host   []byte
	usable int      // The CPUs that it may keep busy.
	mask   *big.Int // Those that it may run on.
}

func (s seat) encode() []byte {
	return append(appendNumbers(bytes.Clone(s.host), s.usable), s.mask.Bytes()...)
}

func parseSeat(b []byte) (s seat, err error) {
	if len(b) < hostIDSize || !parseNumbers(b[hostIDSize:], &s.usable) {
		return s, errors.New("malformed description of a rank's host")
	}
	s.host, s.mask = b[:hostIDSize], new(big.Int).SetBytes(b[hostIDSize+4:])
	return s, nil
}

// takeSeats completes the rank's Info. The key that brought the ranks together may
// serve other jobs too, so rank 0 draws a secret for this one.
func (j *foreignJob) takeSeats() error {
	mine := seat{host: hostID(), usable: min(runtime.NumCPU(), runtime.GOMAXPROCS(0)), mask: allowedCPUs()}
	card := mine.encode()
	salt := auth.NewSecret()
	if j.info.Rank == 0 {
		card = append(salt, card...)
	}
	cards, err := j.Exchange(card)
	if err != nil {
		return err
	}
	n := min(len(salt), len(cards[0]))
	j.info.Secret, cards[0] = derive(j.info.Secret, cards[0][:n]), cards[0][n:]
	if err := j.info.place(mine, cards); err != nil {
		return err
	}
	if j.server != nil && j.info.Hosts == 1 {
		j.server.withdraw()
	}
	// A launcher that binds a rank to one core must not stop background progress.
	if runtime.NumCPU() == 1 && os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
	return nil
}

// place counts hosts, and shares out a rank's CPUs among all that may run on them.
func (info *Info) place(mine seat, cards [][]byte) error {
	hosts := map[string]bool{}
	var all, common big.Int
	neighbours, rivals, usable := 0, 0, 0
	for _, card := range cards {
		s, err := parseSeat(card)
		if err != nil {
			return err
		}
		if hosts[string(s.host)] = true; !bytes.Equal(s.host, mine.host) {
			continue
		}
		neighbours, usable = neighbours+1, usable+s.usable
		all.Or(&all, s.mask)
		if common.And(mine.mask, s.mask).Sign() != 0 {
			rivals++
		}
	}
	info.Hosts, info.HostRanks, info.HostCPUs = len(hosts), neighbours, min(usable, ones(&all))
	info.CPUs = max(1, min(mine.usable, ones(mine.mask)/max(1, rivals)))
	return nil
}

func ones(mask *big.Int) (n int) {
	for _, word := range mask.Bits() {
		n += bits.OnesCount(uint(word))
	}
	return n
}

// firstCPUs stands in for the mask where the system has none.
func firstCPUs() *big.Int {
	one := big.NewInt(1)
	return new(big.Int).Sub(new(big.Int).Lsh(one, uint(runtime.NumCPU())), one)
}
