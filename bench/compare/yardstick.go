package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	// gompi is the name under which the peers script runs the Go twin.
	gompi = "gompi"
	// baseline is the Go twin as its own rival.
	baseline = "baseline"
)

// A runner runs benchmarks.
type runner interface {
	// peers names the peer configurations that apply to r.
	peers(ctx context.Context, r row) ([]string, error)
	// run runs r once under one of those, under gompi, or as its baseline.
	run(ctx context.Context, r row, config string, limit time.Duration) (result, error)
}

// A yardstick runs both sides through the peers script, so that they have the
// same kind of network namespace, and the same clock around their start-up.
type yardstick struct {
	script string
	bin    string // The directory that holds gompirun and mpibench.
}

// buildYardstick builds gompirun and mpibench into the directory bin.
func buildYardstick(ctx context.Context, bin string) (*yardstick, error) {
	const module = "github.com/gompi/gompi"
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return nil, fmt.Errorf("find the repository: %w", err)
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", bin, module+"/cmd/gompirun", module+"/bench/mpibench")
	if _, err := output(build, "CGO_ENABLED=0"); err != nil {
		return nil, fmt.Errorf("build: %w", err)
	}
	return &yardstick{script: filepath.Join(strings.TrimSpace(root), "bench", "yardstick", "peers"), bin: bin}, nil
}

// peers also installs them if they are missing, so it has no time limit.
func (y *yardstick) peers(ctx context.Context, r row) ([]string, error) {
	names, err := output(exec.CommandContext(ctx, y.script, r.peerCommand()...), "LIST=1", "PEERS=", "TWIN=")
	if err != nil {
		return nil, fmt.Errorf("list the peers: %w", err)
	}
	return strings.Fields(names), nil
}

func (y *yardstick) run(ctx context.Context, r row, config string, limit time.Duration) (result, error) {
	command, name := r.peerCommand(), config
	if config == baseline {
		name = gompi
	}
	env := []string{
		"LIST=", "TWIN=" + y.bin,
		"PEERS=^" + regexp.QuoteMeta(name) + "$",
		fmt.Sprintf("LIMIT=%f", limit.Seconds()),
	}
	if config == gompi {
		command = r.command
	}
	if name == gompi {
		env = append(env, r.env...)
	}
	// The script enforces the limit. This is for a rank that outlives its
	// launcher and keeps the script's pipe open.
	ctx, cancel := context.WithTimeout(ctx, limit+5*time.Second)
	defer cancel()
	out, err := output(exec.CommandContext(ctx, y.script, command...), env...)
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", config, err)
	}
	res, err := parseResult(out)
	res.config = config
	return res, err
}

// output runs cmd with env added to the environment. An error carries what cmd
// wrote to standard error.
func output(cmd *exec.Cmd, env ...string) (string, error) {
	var stderr strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), &stderr, time.Second
	out, err := cmd.Output()
	if text := strings.TrimSpace(stderr.String()); err != nil && text != "" {
		err = fmt.Errorf("%w\n%s", err, text)
	}
	return string(out), err
}
