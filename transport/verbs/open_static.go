//go:build linux && !ibverbs

package verbs

import (
	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func openIbverbs(discover.Port, provider.Notify) (provider.Adapter, error) { return nil, ErrNotBuilt }
