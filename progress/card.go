package progress

import (
	"encoding/binary"
	"errors"
)

// A card is what a rank tells all others about one transport, at the start. Its
// fields are views of the encoded form, so reading a job's cards allocates nothing.
type card struct {
	// host is equal for ranks that can share memory.
	host      uint64
	budget    int
	transport []byte
	// recording counts only on rank 0's card; see recordingPlan.
	recording uint32
	// problem is why the rank cannot use the transport, if it cannot.
	problem []byte
	// absent is set if the problem is only that the rank has no such hardware.
	absent bool
	// addresses holds a field for each of the rank's devices, even if empty.
	addresses []byte
	devices   int
}

func (c card) encode() []byte {
	b := binary.LittleEndian.AppendUint64(nil, c.host)
	b = binary.LittleEndian.AppendUint64(b, uint64(c.budget))
	b = binary.LittleEndian.AppendUint32(b, c.recording)
	if b = append(b, 0); c.absent {
		b[len(b)-1] = 1
	}
	return append(appendField(appendField(b, c.transport), c.problem), c.addresses...)
}

var errBadCard = errors.New("malformed start-up card")

func decodeCard(b []byte) (c card, err error) {
	const fixed = 21
	if len(b) < fixed {
		return card{}, errBadCard
	}
	c.host, c.budget = binary.LittleEndian.Uint64(b), int(binary.LittleEndian.Uint64(b[8:]))
	c.recording, c.absent = binary.LittleEndian.Uint32(b[16:]), b[20] != 0
	c.transport, b = cutField(b[fixed:])
	c.problem, b = cutField(b)
	for c.addresses = b; len(b) > 0; c.devices++ {
		_, b = cutField(b)
	}
	if b == nil || c.budget < 0 || c.devices < 1 || c.devices > MaxDevices {
		return card{}, errBadCard
	}
	return c, nil
}

// address returns that of one of the card's devices.
func (c card) address(index int) (address []byte) {
	for rest := c.addresses; index >= 0; index-- {
		address, rest = cutField(rest)
	}
	return address
}

// appendField appends a field behind its length.
func appendField(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// cutField undoes appendField. Both results are nil if b is malformed.
func cutField(b []byte) (field, rest []byte) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil
	}
	return b[n:][:size:size], b[n:][size:]
}
