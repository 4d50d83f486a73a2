package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A comparer interleaves gompi and its peers.
type comparer struct {
	runner     runner
	probe      func() state
	pairs      int
	only       *regexp.Regexp // If set, these peers run in every pair.
	limit      time.Duration  // Of a screening run.
	log, trace *log.Logger

	fields map[string]*field // By the peers' command, which rows can share.
}

// A pair is a run of gompi and the best of the peers' runs next to it.
type pair struct {
	gompi, peer result
	state       state
}

// ratio is above 1 when gompi is better.
func (p pair) ratio() float64 { return p.peer.cost() / p.gompi.cost() }

var (
	errFlipped = errors.New("the machine changed state")
	errPeer    = errors.New("a peer failed")
)

// compare measures one row. It repeats at most as many pairs as it returns.
func (c *comparer) compare(ctx context.Context, r row) ([]pair, error) {
	f, contenders, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for repeats := c.pairs; len(pairs) < c.pairs; {
		s := c.probe()
		order := append([]string{gompi}, contenders(s)...)
		if len(pairs)%2 == 1 {
			slices.Reverse(order)
		}
		p, err := c.runPair(ctx, r, f, order, s, repeats > 0)
		switch {
		case err == nil:
			pairs = append(pairs, p)
		case repeats > 0 && (errors.Is(err, errFlipped) || errors.Is(err, errPeer)):
			// Going on without the peer that failed would flatter gompi.
			repeats--
			c.trace.Printf("%s: repeating a pair: %v", r.name, err)
		default:
			return nil, err
		}
	}
	return pairs, nil
}

// prepare returns the field for r, and what picks the peers of each pair.
func (c *comparer) prepare(ctx context.Context, r row) (*field, func(state) []string, error) {
	if r.own {
		return newField(), func(state) []string { return []string{baseline} }, nil
	}
	key := strings.Join(r.peerCommand(), " ")
	if f := c.fields[key]; f != nil {
		return f, f.contenders, nil
	}
	peers, err := c.runner.peers(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	if c.only != nil {
		chosen := slices.DeleteFunc(slices.Clone(peers), func(name string) bool { return !c.only.MatchString(name) })
		if len(chosen) == 0 {
			return nil, nil, fmt.Errorf("-peers %q matches none of %s", c.only, strings.Join(peers, ", "))
		}
		return newField(), func(state) []string { return chosen }, nil
	}
	f, err := c.screen(ctx, r, peers)
	if err != nil {
		return nil, nil, err
	}
	if c.fields == nil {
		c.fields = map[string]*field{}
	}
	c.fields[key] = f
	return f, f.contenders, nil
}

// screen runs each peer once, and leaves out those that fail.
func (c *comparer) screen(ctx context.Context, r row, peers []string) (*field, error) {
	f, before := newField(), c.probe()
	var failed []string
	var lastErr error
	for _, peer := range peers {
		res, err := c.runner.run(ctx, r, peer, c.limit)
		after := c.probe()
		if err != nil {
			failed, lastErr = append(failed, peer), err
			c.trace.Printf("%s: %v", r.name, err)
		} else {
			c.note(r, f, res, before.then(after))
		}
		before = after
	}
	if len(f.peers) == 0 {
		return nil, errors.Join(errors.New("no peer passed screening"), lastErr)
	}
	if len(failed) > 0 && ctx.Err() == nil {
		c.log.Printf("%s: left out %s: failed, or took over %v", r.name, strings.Join(failed, ", "), c.limit)
	}
	return f, nil
}

// runPair runs the configurations in order, starting in state s. If strict, it
// gives up as soon as the state changes.
func (c *comparer) runPair(ctx context.Context, r row, f *field, order []string, s state, strict bool) (pair, error) {
	p := pair{state: s}
	for _, config := range order {
		res, err := c.runner.run(ctx, r, config, 5*c.limit)
		if err != nil {
			if config != gompi {
				err = fmt.Errorf("%w: %w", errPeer, err)
			}
			return pair{}, err
		}
		after := c.probe()
		c.note(r, f, res, s.then(after))
		s, p.state = after, p.state.then(after)
		switch {
		case strict && p.state == mixed:
			return pair{}, errFlipped
		case config == gompi:
			p.gompi = res
		case p.peer == result{} || res.cost() < p.peer.cost():
			p.peer = res
		}
	}
	return p, nil
}

func (c *comparer) note(r row, f *field, res result, s state) {
	c.trace.Printf("%s: %-7s %-16s %12.4f %s", r.name, s, res.config, res.value, res.unit)
	if res.config != gompi {
		f.record(res, s)
	}
}
