//go:build linux

package verbs

import (
	"fmt"
	"sync"
	"time"

	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/loopback"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// selfTestPatience outlasts an adapter's retries, whose failure says more.
const selfTestPatience = 5 * time.Second

func (p port) selfTest(open openFunc) error {
	route := provider.Route{Port: p.Number, Global: p.Ethernet, GID: p.gid.Addr.As16(), GIDIndex: p.gid.Index}
	err := loopback.Run(func(notify provider.Notify) (provider.Adapter, error) { return open(p.Port, notify) }, route, selfTestPatience)
	return explainLimit(err, lockable())
}

// selfTests remembers how each ConnectX port has done under the native provider.
type selfTests struct {
	mu       sync.Mutex
	outcomes map[port]error
}

// first returns native, which opens p only if that needs no test or has passed.
func (s *selfTests) first(p port, native openFunc) openFunc {
	if !p.ConnectX() {
		return native
	}
	return func(_ discover.Port, notify provider.Notify) (provider.Adapter, error) {
		if err := s.outcome(p, native); err != nil {
			return nil, fmt.Errorf("the native ConnectX provider fails its self-test: %w; a build with -tags ibverbs uses the vendor's library", err)
		}
		return native(p.Port, notify)
	}
}

func (s *selfTests) outcome(p port, native openFunc) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, done := s.outcomes[p]; !done {
		if s.outcomes == nil {
			s.outcomes = map[port]error{}
		}
		s.outcomes[p] = p.selfTest(native)
	}
	return s.outcomes[p]
}

func (o Options) selfTest() ([]Verdict, error) {
	ports, err := o.ports()
	if err != nil {
		return nil, fmt.Errorf("verbs: %w", err)
	}
	o.Requested = true
	verdicts := make([]Verdict, len(ports))
	for i, p := range ports {
		v := &verdicts[i]
		v.Port, v.Provider = p.String(), Ibverbs
		v.Err = p.selfTest(o.open(func(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
			v.Provider = Native
			return openNative(p, notify)
		}, func(string) {}))
	}
	return verdicts, nil
}
