package rpc

// A reputation predicts whether whoever leaves the helm will be back in time, so that
// no worker has to relieve it. One who is late is distrusted for a number of turns,
// which grows if that keeps happening.
type reputation struct{ sentence, left int }

const longestSentence = 4096

func (r *reputation) distrusted() bool { return r.left > 0 }

// trusted counts a turn, and reports whether it is expected to be short.
func (r *reputation) trusted() bool {
	if !r.distrusted() {
		return true
	}
	r.left--
	return false
}

// judge notes whether the alarm has had to end a turn that was trusted.
func (r *reputation) judge(late bool) {
	if !late {
		r.sentence = max(r.sentence-1, 0)
		return
	}
	r.sentence = min(4*r.sentence+4, longestSentence)
	r.left = r.sentence
}
