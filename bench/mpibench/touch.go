package main

import (
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

// lineWords is the distance between touched words: one per 64 bytes.
const lineWords = 64 / wordSize

// stamp is what the sender writes in the given step.
func stamp(step int) int { return step%1024 + 1 }

// measureTouchedStream returns the seconds per window, when rank 0 writes each
// cache line before sending it and rank 1 reads each on arrival.
func (b *bench) measureTouchedStream() (float64, error) {
	l, err := b.newLane(0, b.window(), b.words)
	if err != nil {
		return 0, err
	}
	if b.rank == 0 {
		round, _, err := b.measure(l.produce)
		return round, err
	}
	total := 0
	round, steps, err := b.measure(func(int) error {
		sum, err := l.consume()
		total += sum
		return err
	})
	if err != nil {
		return 0, err
	}
	return round, l.checkTouched(total, steps)
}

func (l *lane) produce(step int) error {
	value := float64(stamp(step))
	for i := range l.reqs {
		buf := l.slot(l.src, i)
		for w := 0; w < len(buf); w += lineWords {
			buf[w] = value
		}
		l.reqs[i] = mpi.Isend(l.comm, buf, 1, l.tag)
	}
	if err := mpi.WaitAll(l.reqs...); err != nil {
		return err
	}
	_, err := l.acknowledge(false)
	return err
}

func (l *lane) consume() (sum int, err error) {
	l.post()
	for i, req := range l.reqs {
		if _, err := req.Wait(); err != nil {
			return 0, err
		}
		buf := l.slot(l.dst, i)
		for w := 0; w < len(buf); w += lineWords {
			sum += int(buf[w])
		}
	}
	_, err = l.acknowledge(false)
	return sum, err
}

// checkTouched verifies the sum of all stamps, and the words between them.
func (l *lane) checkTouched(sum, steps int) error {
	lines, want := len(l.reqs)*((l.words+lineWords-1)/lineWords), 0
	for step := range steps {
		want += stamp(step) * lines
	}
	if sum != want {
		return fmt.Errorf("wrong checksum: %d, want %d", sum, want)
	}
	for i := range l.dst {
		if i%l.words%lineWords == 0 {
			continue
		}
		if err := check(l.dst[i:i+1], l.owner(0), i); err != nil {
			return err
		}
	}
	return nil
}
