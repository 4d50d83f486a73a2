//go:build linux && ibverbs

package verbs

import (
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/ibverbs"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func openIbverbs(p discover.Port, notify provider.Notify) (provider.Adapter, error) {
	return ibverbs.Open(p.Device, p.Number, notify)
}
