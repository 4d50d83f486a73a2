package provider

import "fmt"

// A Status is the outcome of a request. Any but Success ends its queue pair.
type Status uint32

// The outcomes on a reliable connection.
const (
	Success         Status = 0
	LocalLength     Status = 1
	LocalOperation  Status = 2
	LocalProtection Status = 4
	Flushed         Status = 5
	WindowBind      Status = 6
	BadResponse     Status = 7
	LocalAccess     Status = 8
	InvalidRequest  Status = 9
	RemoteAccess    Status = 10
	RemoteOperation Status = 11
	RetryExceeded   Status = 12
	NotReady        Status = 13
	RemoteAbort     Status = 16
	OtherFailure    Status = 21
)

var statusText = map[Status]string{
	Success:         "success",
	LocalLength:     "a message exceeds its buffer",
	LocalOperation:  "the adapter could not carry out a request",
	LocalProtection: "a local buffer is not registered for its use",
	Flushed:         "the queue pair had already failed",
	BadResponse:     "the peer's adapter gave an unexpected response",
	LocalAccess:     "the adapter refused access to a peer",
	InvalidRequest:  "the peer's adapter found a request invalid",
	RemoteAccess:    "the peer's adapter refused access",
	RemoteOperation: "the peer's adapter could not carry out a request",
	RetryExceeded:   "the peer's adapter does not answer",
	NotReady:        "the peer has no receive buffer",
	RemoteAbort:     "the peer's adapter gave up a request",
}

func (s Status) Error() string {
	text, ok := statusText[s]
	if !ok {
		text = "a request failed"
	}
	return fmt.Sprintf("%s (completion status %d)", text, uint32(s))
}

// An Event is news from an adapter.
type Event struct {
	Kind EventKind
	// Subject is a queue pair's tag or a port's number, as Kind implies.
	Subject uint32
}

// An EventKind says what happened. Kinds without a name here are harmless.
type EventKind int32

// Completed answers [Queues.Arm]. The rest are asynchronous events.
const (
	Completed             EventKind = -1
	CompletionQueueFailed EventKind = 0
	QPFailed              EventKind = 1
	QPInvalidRequest      EventKind = 2
	QPAccessRefused       EventKind = 3
	DeviceFailed          EventKind = 8
	PortUp                EventKind = 9
	PortDown              EventKind = 10
	ReceiveQueueFailed    EventKind = 14
)
