package tcp

const (
	// deepBurst is how many messages make a burst deep.
	deepBurst = 8
	// burstMemory is for how many bursts a deep one is remembered. It outlasts
	// a burst that a poll from elsewhere has cut in two.
	burstMemory = 2
)

// A burst is a run of messages to one peer, with no poll between them, whose
// sender promised more.
//
// A system call costs as much as a hundred messages that share it, but a held
// message is late if its sender goes off to compute. So messages are held only
// once their burst is deep, or from its start if a recent one was.
type burst struct {
	poll   uint64 // The device's count of polls during the burst.
	length int
	trust  int // For how many more bursts to hold from the start.
}

// add counts a message and reports whether to hold it.
func (b *burst) add(poll uint64, more bool) (hold bool) {
	if b.poll != poll || !more {
		b.end()
		b.poll = poll
	}
	if !more {
		return false
	}
	b.length++
	return b.trust > 0 || b.length > deepBurst
}

func (b *burst) end() {
	switch {
	case b.length >= deepBurst:
		b.trust = burstMemory
	case b.length > 0 && b.trust > 0:
		b.trust--
	}
	b.length = 0
}
