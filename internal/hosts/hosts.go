// Package hosts reads the lists of hosts that users and schedulers write, and
// places ranks on them.
package hosts

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/nodelist"
)

// maxSlots bounds every count in a list.
const maxSlots = 1 << 20

// A Host is an entry of a list, in which no name repeats.
type Host struct {
	Name  string // As ssh takes it: perhaps behind a user and @.
	Slots int    // The ranks that it should get; zero if nobody has said.
	Max   int    // The most that it may get; zero means any number.
}

// A list merges entries: each mention of a host adds its slots, or one.
type list struct {
	hosts    []Host
	index    map[string]int
	mentions int
}

func (l *list) add(h Host) error {
	if l.mentions++; l.mentions > maxSlots {
		return fmt.Errorf("more than %d entries", maxSlots)
	}
	if i, ok := l.index[h.Name]; ok {
		old := &l.hosts[i]
		old.Slots = min(maxSlots, max(old.Slots, 1)+max(h.Slots, 1))
		if old.Max += h.Max; old.Max == h.Max || h.Max == 0 {
			old.Max = 0
		}
		return nil
	}
	if len(l.hosts) == nodelist.Max {
		return fmt.Errorf("more than %d hosts", nodelist.Max)
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[h.Name], l.hosts = len(l.hosts), append(l.hosts, h)
	return nil
}

// ParseList reads a list such as "a:2,b:2", "n[1-4]" or "me@[fd00::1]:2".
func ParseList(text string) ([]Host, error) {
	var l list
	for _, entry := range nodelist.Split(text) {
		if err := l.addEntry(strings.TrimSpace(entry), Host{}, ""); err != nil {
			return nil, err
		}
	}
	return l.hosts, nil
}

// A name never starts with a dash, so that ssh cannot take it for an option.
var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	validUser = regexp.MustCompile(`^\w[\w.@$-]*$`)
)

// addEntry adds the hosts of [USER@]NAME[:SLOTS], with what else is known of them.
func (l *list) addEntry(entry string, h Host, user string) error {
	rest := entry
	if i := strings.LastIndexByte(entry, '@'); i >= 0 {
		user, rest = cmp.Or(entry[:i], "@"), entry[i+1:]
	}
	if user != "" {
		if !validUser.MatchString(user) {
			return fmt.Errorf("%.80q is no user name", user)
		}
		user += "@"
	}
	if i := strings.LastIndexByte(rest, ':'); i >= 0 && !isIPv6(rest) {
		if h.Slots != 0 {
			return fmt.Errorf("%.80q has two numbers of slots", entry)
		}
		var err error
		if h.Slots, err = parseCount(rest[i+1:]); err != nil {
			return fmt.Errorf("%.80q: %w", entry, err)
		}
		rest = rest[:i]
	}
	if h.Slots = cmp.Or(h.Slots, h.Max); h.Max != 0 && h.Max < h.Slots {
		return fmt.Errorf("%.80q has more slots than max_slots", entry)
	}
	if isIPv6(rest) {
		h.Name = user + strings.Trim(rest, "[]")
		return l.add(h)
	}
	names, err := nodelist.Expand(rest)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !validName.MatchString(name) {
			return fmt.Errorf("%.80q is no host name", name)
		}
		h.Name = user + name
		if err := l.add(h); err != nil {
			return err
		}
	}
	return nil
}

// isIPv6 allows brackets around the address.
func isIPv6(text string) bool {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		if text, ok = strings.CutSuffix(inner, "]"); !ok {
			return false
		}
	}
	ip, _ := netip.ParseAddr(text)
	return ip.Is6() && (ip.Zone() == "" || validName.MatchString(ip.Zone()))
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxSlots {
		return 0, fmt.Errorf("%.40q is not a number of slots from 1 to %d", text, maxSlots)
	}
	return n, nil
}
