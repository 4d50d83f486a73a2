package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
)

// survey moves a few MiB, and says where each rank is and how it is reached.
var survey = defineMain("survey", func([]string) {
	env, err := mpi.Init()
	exitOn(err)
	exitOn(circulate(env.World(), everyProtocol...))
	exitOn(allPairs(env.World(), 100*kib))
	var places []string
	for rank := range env.World().Size() {
		places = append(places, fmt.Sprint(env.Engine().Host(rank), ":", env.Engine().Transport(rank)))
	}
	fmt.Println(strings.Join(places, " "))
	exitOn(env.Close())
})

func exitOn(err error) {
	if err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
}

// Of four ranks on two hosts in turn, this is what each says in a survey.
var alternating = strings.Repeat("0:shm 1:tcp 0:shm 1:tcp\n0:tcp 1:shm 0:tcp 1:shm\n", 2)

func TestTheRightInterfaceIsFound(t *testing.T) {
	for name, wire := range map[string]func(a, b netns) (address string){
		"twin bridges": func(a, b netns) string {
			a.bridge("docker0", "172.17.0.1/16")
			b.bridge("docker0", "172.17.0.1/16")
			cable("eth0", a, "192.0.2.1/24", b, "192.0.2.2/24")
			return "192.0.2.1"
		},
		"a likelier network leads nowhere": func(a, b netns) string {
			a.bridge("ib0", "198.51.100.1/24")
			b.bridge("ib0", "198.51.100.2/24")
			cable("eth0", a, "192.0.2.1/24", b, "192.0.2.2/24")
			return "192.0.2.1"
		},
		"a bridge is the only way": func(a, b netns) string {
			cable("eth0", a, "", b, "")
			a.bridge("virbr0", "192.0.2.1/24", "eth0")
			b.bridge("virbr0", "192.0.2.2/24", "eth0")
			return "192.0.2.1"
		},
		"no common subnet": func(a, b netns) string {
			cable("eth0", a, "192.0.2.1/32", b, "198.51.100.2/32")
			a.ip("route add 198.51.100.2 dev eth0")
			b.ip("route add 192.0.2.1 dev eth0")
			return "192.0.2.1"
		},
		"IPv6": func(a, b netns) string {
			a.bridge("docker0", "172.17.0.1/16")
			b.bridge("docker0", "172.17.0.1/16")
			cable("eth0", a, "2001:db8::1/64", b, "2001:db8::2/64")
			return "[2001:db8::1]"
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHosts(t, 2)
			address := wire(h[0], h[1])
			assert.Equal(t, alternating, spreadOver(append(h, h...), address, survey).start().end(true))
		})
	}
}

func TestChosenInterfaceCarriesTheTraffic(t *testing.T) {
	h := newHosts(t, 2)
	cable("eth0", h[0], "192.0.2.1/24", h[1], "192.0.2.2/24")
	cable("eth1", h[0], "2001:db8::1/64", h[1], "2001:db8::2/64")
	run := func(variable string, success bool) string {
		return spreadOver(append(h, h...), "192.0.2.1", survey).start(variable).end(success)
	}
	for _, choice := range []string{"eth1", "2001:db8::/32", "ib0,eth1"} {
		before := h[1].received("eth1")
		assert.Equal(t, alternating, run("GOMPI_TCP_INTERFACE="+choice, true))
		assert.Greater(t, h[1].received("eth1")-before, 2*mib, choice)
	}
	assert.Less(t, h[1].received("eth0"), mib)
	assert.Regexp(t, `GOMPI_TCP_INTERFACE="ib0" fits none of this host's addresses: .*eth0 192.0.2.1/24`, run("GOMPI_TCP_INTERFACE=ib0", false))
	assert.Contains(t, run("GOMPI_TRANSPORT=shm", false), "ranks 0 and 1 cannot share memory")
}

// fork returns three hosts, of which the other two are cabled only to the first.
func fork(t *testing.T) []netns {
	h := newHosts(t, 3)
	cable("eth1", h[0], "192.0.2.1/30", h[1], "192.0.2.2/30")
	cable("eth2", h[0], "192.0.2.5/30", h[2], "192.0.2.6/30")
	h[2].ip("route add 192.0.2.1 dev eth2")
	return h
}

func TestUnreachablePeerIsNamed(t *testing.T) {
	output := spreadOver(fork(t), "192.0.2.1", survey).start().end(false)
	assert.Regexp(t, `rank \d: job failed: unreachable from rank \d over tcp: dial 192\.0\.2\.[26]:\d+: .*unreachable.*GOMPI_TCP_INTERFACE`, output)
}

const cut mark = "cut"

// In severed, ranks 1 and 2 connect, and wait for their test to part them. Then
// they both send, if there is an argument, and wait for what never comes.
var severed = define("severed", func(world *mpi.Comm, args []string) error {
	check(allPairs(world, 8))
	check(world.Barrier())
	fmt.Println("connected")
	cut.await()
	if len(args) > 0 && world.Rank() > 0 {
		mpi.Isend(world, []byte("lost"), 3-world.Rank(), 0)
	}
	return recv(world, nil, mpi.AnySource, 1)
})

// The control channel notices nothing, as both ranks still reach rank 0.
func TestCutBetweenTwoRanksFailsTheJob(t *testing.T) {
	cases := map[string][]string{"data on its way": {"send"}}
	if long {
		cases["idle"] = nil
	}
	for name, args := range cases {
		t.Run(name, func(t *testing.T) {
			h := fork(t)
			cable("eth3", h[1], "192.0.2.9/30", h[2], "192.0.2.10/30")
			s := spreadOver(h, "192.0.2.1", severed, args...).start("GOMPI_SILENCE=4s")
			for _, j := range s {
				j.awaitLines("connected", 1)
			}
			h[1].ip("link set eth3 down")
			s[0].set(cut)
			assert.Regexp(t, `rank [12]: job failed: unreachable from rank [12] over tcp`, s.end(false))
		})
	}
}

// In swamped, rank 0 sends more than the sockets hold once its test says so.
var swamped = define("swamped", func(world *mpi.Comm, _ []string) error {
	check(world.Barrier())
	fmt.Println("connected")
	proceed.await()
	for buf, n := make([]byte, 64*kib), 0; n < 200; n++ {
		if world.Rank() == 0 {
			check(mpi.Send(world, buf, 1, 0))
		} else {
			check(recv(world, buf, 0, 0))
		}
	}
	return nil
})

func TestStoppedRankOnAnotherHostIsNotSilent(t *testing.T) {
	h := newHosts(t, 2)
	cable("eth0", h[0], "192.0.2.1/24", h[1], "192.0.2.2/24")
	s := spreadOver(h, "192.0.2.1", swamped).start("GOMPI_SILENCE=4s", "GOMPI_DEVICES=1")
	s[1].awaitLines("connected", 1)
	s[1].signalGroup(syscall.SIGSTOP)
	s[0].set(proceed)
	time.Sleep(time.Duration(scale(8, 40)) * time.Second) // The limit, the verdict's delay, and some.
	s[1].signalGroup(syscall.SIGCONT)
	s.end(true)
}
