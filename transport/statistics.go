package transport

// A Retransmitter is a [Device] whose network may have to send again.
type Retransmitter interface {
	// Retransmits counts the segments that have gone to peer again. It still answers
	// once the connection or the device has closed.
	Retransmits(peer int) int64
}

// An Adapter is a [Device] on a port of a network adapter. These methods are safe from
// any goroutine, also after Close.
type Adapter interface {
	// PortName is unique on its host.
	PortName() string
	// PortCounters returns the system's for the whole port, by name.
	PortCounters() map[string]uint64
}
