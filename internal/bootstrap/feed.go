package bootstrap

// A link is a place in a feed: an unbounded list of events and completed
// exchanges, with one writer and any number of readers.
// A broadcast costs one link, however many ranks read
// it, and the collector frees the links that all readers have passed.
//
// The writer sets the other fields and then closes ready, which publishes them.
type link struct {
	ready chan struct{}
	event Event
	cards [][]byte // If set, the link holds an exchange instead of an event.
	next  *link
}

func newFeed() *link { return &link{ready: make(chan struct{})} }

// append fills the feed's last link and returns the new last one.
func (l *link) append(e Event) *link {
	l.event, l.next = e, newFeed()
	close(l.ready)
	return l.next
}

func (l *link) appendCards(cards [][]byte) *link {
	l.cards = cards
	return l.append(Event{})
}

// wait reports whether l was filled before stop was closed.
func (l *link) wait(stop <-chan struct{}) bool {
	if closed(l.ready) {
		return true
	}
	select {
	case <-l.ready:
		return true
	case <-stop:
		return false
	}
}

// concerns reports whether l holds an event for rank, which never gets its own
// notices. A relay reads as the Launcher, and gets all.
func (l *link) concerns(rank int) bool {
	return l.cards == nil && (l.event.Failure != nil || l.event.From != rank || rank == Launcher)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// An inbox turns a feed into a rank's channel of events.
type inbox struct {
	events  chan Event
	stop    chan struct{}
	stopped chan struct{}
}

func newInbox(feed *link, rank int) *inbox {
	in := &inbox{events: make(chan Event, 64), stop: make(chan struct{}), stopped: make(chan struct{})}
	go in.pump(feed, rank)
	return in
}

func (in *inbox) Events() <-chan Event { return in.events }

// close is called once.
func (in *inbox) close() {
	close(in.stop)
	<-in.stopped
}

func (in *inbox) pump(l *link, rank int) {
	defer close(in.stopped)
	defer close(in.events)
	for ; l.wait(in.stop); l = l.next {
		if l.concerns(rank) && !in.offer(l.event) {
			break
		}
	}
	// Nobody need read any more, so an undelivered failure makes its own room.
	for ; closed(l.ready); l = l.next {
		if l.event.Failure != nil && !in.offer(l.event) {
			select {
			case <-in.events:
			default:
			}
			in.events <- l.event
		}
	}
}

// offer waits for room for e, unless the inbox is closing.
func (in *inbox) offer(e Event) bool {
	select {
	case in.events <- e:
		return true
	default:
	}
	select {
	case in.events <- e:
		return true
	case <-in.stop:
		return false
	}
}
