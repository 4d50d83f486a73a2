package bootstrap

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
)

// A report goes from one rank to whoever holds the hub, and to no other rank. It
// travels in frames whose rank is zero, and whose code is its topic, plus
// continued in all but the last.

// A Topic says who a report is for.
type Topic uint8

const (
	// TopicProfile is for what -profile and -trace record.
	TopicProfile Topic = iota
	// TopicNoise is for what -noise measures.
	TopicNoise
	// These two are for the hub itself; see inquest.
	topicInquiry
	topicTestimony
)

const (
	continued = 1 << 8
	// maxReport bounds what a hub holds of a report that has yet to end.
	maxReport = 256 << 20
)

// A Collector takes the reports of one topic, and may keep their data. Those of
// one rank come in order, and those of several at the same time. It holds up that
// rank's host, so it must return soon.
type Collector func(rank int, data []byte)

// A mailroom puts reports together, and hands them out. It drops those that
// nobody collects.
type mailroom struct {
	mu         sync.Mutex
	collectors map[Topic]Collector
	partial    map[int][]byte // By rank.
}

func (m *mailroom) collect(t Topic, c Collector) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.collectors == nil {
		m.collectors = map[Topic]Collector{}
	}
	m.collectors[t] = c
}

func (m *mailroom) take(f frame) error {
	m.mu.Lock()
	data, c := m.partial[f.from], m.collectors[Topic(f.code)]
	data = append(data, f.data...)
	delete(m.partial, f.from)
	whole := f.code&continued == 0
	if !whole && len(data) < maxReport {
		if m.partial == nil {
			m.partial = map[int][]byte{}
		}
		m.partial[f.from] = data
	}
	m.mu.Unlock()
	if !whole {
		return checkReport(len(data) + 1)
	}
	if c != nil {
		c(f.from, data)
	}
	return nil
}

func checkReport(size int) error {
	if size > maxReport {
		return fmt.Errorf("a report exceeds the limit of %d bytes", maxReport)
	}
	return nil
}

// Collect has c take the ranks' reports of a topic.
func (s *Server) Collect(t Topic, c Collector) { s.hub.mail.collect(t, c) }

func (c *client) Collect(Topic, Collector) bool { return false }

func (c *client) Report(t Topic, data []byte) error {
	if err := checkReport(len(data)); err != nil {
		return err
	}
	c.reporting.Lock()
	defer c.reporting.Unlock()
	last := max(len(data)-1, 0) / MaxPayload * MaxPayload
	for piece := range slices.Chunk(data[:last], MaxPayload) {
		if err := c.send(frame{kind: kindReport, code: int(t) | continued, data: piece}); err != nil {
			return err
		}
	}
	return c.send(frame{kind: kindReport, code: int(t), data: data[last:]})
}

func (j *foreignJob) Collect(t Topic, c Collector) bool {
	if j.server != nil {
		j.server.Collect(t, c)
	}
	return j.server != nil
}

func (j *localJob) Collect(t Topic, c Collector) bool {
	if j.info.Rank == 0 {
		j.hub.mail.collect(t, c)
	}
	return j.info.Rank == 0
}

func (j *localJob) Report(t Topic, data []byte) error {
	if closed(j.stop) {
		return ErrLeft
	}
	if err := checkReport(len(data)); err != nil {
		return err
	}
	return j.hub.mail.take(frame{from: j.info.Rank, code: int(t), data: bytes.Clone(data)})
}
