package progress_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gompi/gompi/progress"
)

// pairOfRanks returns both ends of a channel, and a function that ends the job.
func pairOfRanks() (first, second *progress.Channel, end func()) {
	engines, err := progress.InProcess(2)
	if err != nil {
		log.Fatal(err)
	}
	first, _ = engines[0].Open(0, 0)
	second, _ = engines[1].Open(0, 0)
	return first, second, func() {
		closed := make(chan error)
		go func() { closed <- engines[0].Close() }()
		if err := errors.Join(engines[1].Close(), <-closed); err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleChannel_PostActive() {
	origin, target, end := pairOfRanks()
	defer end()

	arrivals := make(chan progress.Event, 1)
	if err := target.Handle(3, progress.Chan(arrivals)); err != nil {
		log.Panic(err)
	}
	to, tile := progress.Target{Rank: 1, Handler: 3, Tag: 7}, make([]byte, 1<<20)
	if _, err := origin.PostActive([]byte("a tile"), to, progress.PostOptions{Queue: true}, tile); err != nil {
		log.Panic(err)
	}
	ev := <-arrivals
	fmt.Printf("%s of %d bytes from rank %d, tag %d\n", ev.Data, len(ev.Parts[0]), ev.Source, ev.Tag)
	// Output: a tile of 1048576 bytes from rank 0, tag 7
}

func ExampleChannel_Get() {
	origin, target, end := pairOfRanks()
	defer end()

	memory, err := target.Engine().Register([]byte("hello, world"), progress.Read)
	if err != nil {
		log.Panic(err)
	}
	word, done := make([]byte, 5), origin.Engine().NewSync(1)
	from := progress.Remote{Rank: 1, Key: memory.Key(), Offset: 7}
	outcome, err := origin.Get(word, from, progress.PostOptions{Completion: done, Queue: true})
	if outcome == progress.Posted {
		_, err = done.Wait(context.Background())
	}
	fmt.Println(string(word), errors.Join(err, memory.Deregister()))
	// Output: world <nil>
}
