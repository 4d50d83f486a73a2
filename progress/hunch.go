package progress

// A hunch says when to try something that is either mostly right or mostly wrong.
// After a miss it rests, for twice as many chances each time.
type hunch struct{ rest, lastRest uint8 }

// due counts a chance, and reports whether to take it.
func (h *hunch) due() bool {
	if h.rest == 0 {
		return true
	}
	h.rest--
	return false
}

// settle notes how a chance turned out.
func (h *hunch) settle(right bool) {
	if right {
		h.lastRest /= 2
	} else {
		h.lastRest = 2*h.lastRest + 1
		h.rest = h.lastRest
	}
}
