package settings

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs"
)

func TestDefaults(t *testing.T) {
	want := Settings{
		InlineLimit: Auto, EagerLimit: Auto, UnexpectedBudget: 64 << 20,
		Packets: 4096, Spin: 200 * time.Microsecond, TraceEvents: 1e6, SingleCopy: true,
		Silence: 30 * time.Second, JoinTimeout: 5 * time.Minute,
	}
	var blank []string
	for _, r := range table {
		blank = append(blank, r.variable+"= ")
	}
	for _, environ := range [][]string{nil, blank} {
		got, err := Load(environ, nil, func(s *Settings) { s.Transports = []string{} })
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestVariablesThenOptions(t *testing.T) {
	got, err := Load([]string{
		"GOMPI_TRANSPORT= TCP, shm,tcp", "GOMPI_DEVICES=1", "GOMPI_DEVICES=64", "GOMPI_INLINE_LIMIT=Auto",
		"GOMPI_EAGER_LIMIT=0", "GOMPI_UNEXPECTED_BUDGET= 1 MiB ", "GOMPI_PACKETS=100", "GOMPI_SPIN=1µs", "GOMPI_SHM_SINGLE_COPY=0",
	}, func(s *Settings) { s.Packets = 8 })
	require.NoError(t, err)
	assert.Equal(t, Settings{
		Silence: 30 * time.Second, JoinTimeout: 5 * time.Minute,
		Transports: []string{"tcp", "shm"}, Devices: 64, InlineLimit: Auto,
		UnexpectedBudget: 1 << 20, Packets: 8, Spin: time.Microsecond, TraceEvents: 1e6,
	}, got)
}

func TestVerbsVariables(t *testing.T) {
	got, err := Load([]string{"GOMPI_VERBS_DEVICE=mlx5_0:1,mlx5_1", "GOMPI_VERBS_GID_INDEX=0", "GOMPI_VERBS_PROVIDER=ibverbs"})
	require.NoError(t, err)
	assert.Equal(t, verbs.Options{Device: "mlx5_0:1,mlx5_1", GIDIndex: new(uint8(0)), Provider: verbs.Ibverbs}, got.Verbs)
}

func TestBadVariables(t *testing.T) {
	for variable, values := range map[string][]string{
		"GOMPI_TRANSPORT":         {"udp", "shm,", "shm tcp", "auto,tcp"},
		"GOMPI_DEVICES":           {"-1", "65", "1K"},
		"GOMPI_INLINE_LIMIT":      {"-2", "1M"},
		"GOMPI_EAGER_LIMIT":       {"262145", "K", "1.5K", "-1K", "1kk"},
		"GOMPI_UNEXPECTED_BUDGET": {"-1", "auto", "16777216T", "99999999999999999999"},
		"GOMPI_PACKETS":           {"7", "many"},
		"GOMPI_SPIN":              {"-1ms", "200"},
		"GOMPI_SHM_SINGLE_COPY":   {"maybe"},
		"GOMPI_VERBS_DEVICE":      {"mlx5_0:", "mlx5_0:0", "a,,b"},
		"GOMPI_VERBS_GID_INDEX":   {"-1", "256"},
		"GOMPI_VERBS_PROVIDER":    {"cgo"},
	} {
		for _, value := range values {
			_, err := Load([]string{variable + "=" + value})
			assert.ErrorContains(t, err, fmt.Sprintf("%s=%q: want ", variable, value))
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, opt := range map[string]Option{
		"WithTransports([udp])": func(s *Settings) { s.Transports = []string{"udp"} },
		"WithDevices(65)":       func(s *Settings) { s.Devices = 65 },
		"WithSpin(-1s)":         func(s *Settings) { s.Spin = -time.Second },
	} {
		_, err := Load(nil, opt)
		assert.ErrorContains(t, err, want)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int{
		"65536": 64 << 10, "64K": 64 << 10, "64kb": 64 << 10, "64KiB": 64 << 10, "7B": 7, "3M": 3 << 20, "2GiB": 2 << 30, "1T": 1 << 40,
	} {
		got, err := parseSize(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
}

func FuzzParseSize(f *testing.F) {
	for _, seed := range []string{"", "64KiB", "-1", "8388608T", "1 m", "ib"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseSize(text)
		if err != nil {
			return
		}
		var number int
		_, err = fmt.Sscanf(text, "%d", &number)
		if err == nil && number != 0 {
			assert.Contains(t, []int{1, 1 << 10, 1 << 20, 1 << 30, 1 << 40}, n/number, strconv.Quote(text))
		}
	})
}

func TestWarnings(t *testing.T) {
	assert.Equal(t, []string{
		"unknown variable GOMPI_TRANSPORTS is ignored; did you mean GOMPI_TRANSPORT?",
		"unknown variable GOMPI_spin is ignored; did you mean GOMPI_SPIN?",
	}, Warnings([]string{
		"PATH=/bin", "GOMPI_TRANSPORTS=tcp", "GOMPI_RANK=1", "GOMPI_SECRET=00", "GOMPI_SPIN=0", "GOMPI_spin=0", "GOMPI_TRANSPORTS=shm",
	}))
}

func TestDocsListEveryRow(t *testing.T) {
	docs, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	for _, r := range table {
		initial := "none"
		if r.initial != "" {
			initial = "`" + r.initial + "`"
		}
		assert.Contains(t, string(docs), fmt.Sprintf("| `%s` | `%s` | %s | %s | %s |\n", r.variable, r.option, initial, r.want, r.doc))
	}
}
