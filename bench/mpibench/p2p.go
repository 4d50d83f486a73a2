package main

func latency(b *bench) error {
	l, err := b.newLane(0, 1, 0)
	if err != nil {
		return err
	}
	round, _, err := b.measure(func(int) error {
		_, err := l.pingPong(false)
		return err
	})
	if err != nil {
		return err
	}
	if err := l.checkPingPong(); err != nil {
		return err
	}
	return b.report(round/2*1e6, "us")
}

func rate(b *bench) error {
	round, err := b.measureStream(b.words)
	if err != nil {
		return err
	}
	return b.report(float64(b.window())/round/1e6, "Mmsg/s")
}

func bandwidth(b *bench) (err error) {
	var round float64
	if b.touch {
		round, err = b.measureTouchedStream()
	} else {
		round, err = b.measureStream(0)
	}
	if err != nil {
		return err
	}
	return b.report(float64(b.window()*b.size())/round/1e9, "GB/s")
}

// measureStream returns the seconds per window, with slots stride words apart.
func (b *bench) measureStream(stride int) (float64, error) {
	l, err := b.newLane(0, b.window(), stride)
	if err != nil {
		return 0, err
	}
	round, _, err := b.measure(func(int) error {
		_, err := l.stream(false)
		return err
	})
	if err != nil {
		return 0, err
	}
	return round, l.checkStream()
}
