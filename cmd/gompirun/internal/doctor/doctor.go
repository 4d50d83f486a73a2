// Package doctor is gompirun -doctor. It finds out what works on a host by trying it, in
// small jobs whose ranks are gompirun itself.
//
// On several hosts, the examinations are the ranks of one job too. They then try the
// way between the hosts, and rank 0 prints all their reports.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/launch"
)

// A visit is the examination of one host.
type visit struct {
	host string // As the user has named it.
	// A job would have so many ranks there, and pin them or not.
	ranks int
	bind  bool
}

// These variables give gompirun a part: a visit, or a rank of a trial.
const visitVariable, visitFormat, trialVariable = "GOMPIRUN_VISIT", "%q %d %t", "GOMPIRUN_TRIAL"

// patience bounds a trial, and the wait for other hosts.
const patience = 30 * time.Second

// Run examines the hosts of a job that has one program with no command. It returns the
// exit status, which is 1 if there is a problem.
func Run(cfg launch.Config) int {
	self, err := launch.Executable()
	if err != nil {
		launch.Complain(err.Error())
		return 1
	}
	job := cfg.Programs[0]
	if !cfg.SpansHosts() {
		for _, entry := range append(cfg.Environ, job.Environ...) {
			name, value, _ := strings.Cut(entry, "=")
			os.Setenv(name, value)
		}
		host, _ := os.Hostname() // It is only a title.
		return visit{host, job.Ranks, cfg.Bind}.run(self)
	}
	ranks := map[string]int{}
	for _, host := range job.Hosts {
		ranks[host]++
	}
	cfg.Programs = nil
	for _, host := range job.Hosts {
		if n, ok := ranks[host]; ok {
			part := visitVariable + "=" + fmt.Sprintf(visitFormat, host, n, cfg.Bind)
			cfg.Programs = append(cfg.Programs, launch.Program{
				Command: []string{self}, Ranks: 1, Hosts: []string{host}, Environ: append([]string{part}, job.Environ...),
			})
			delete(ranks, host)
		}
	}
	cfg.Bind, cfg.Unrecorded = false, true
	return launch.Run(cfg)
}

// Resume plays this process's part if Run has started it. It then returns the exit
// status and true.
func Resume() (status int, ok bool) {
	if os.Getenv(trialVariable) != "" {
		mpi.Main(trial)
		return 0, true
	}
	var v visit
	if _, err := fmt.Sscanf(os.Getenv(visitVariable), visitFormat, &v.host, &v.ranks, &v.bind); err != nil {
		return 0, false
	}
	os.Unsetenv(visitVariable)
	self, _ := launch.Executable() // The trials report it.
	return v.run(self), true
}

func (v visit) run(self string) int {
	r := v.examine(self)
	if bootstrap.DetectLauncher(os.Environ()) != "" {
		status, err := share(r)
		if err == nil {
			return status
		}
		r.problem("the job", err.Error(), "mend any problem above; then see that the hosts reach each other's TCP ports, "+
			"and choose their network with GOMPI_TCP_INTERFACE")
	}
	return conclude(r.String(), r.problems())
}

// share joins the job of which this visit is a rank, and has rank 0 print all reports.
func share(r *report) (status int, err error) {
	opts := []mpi.Option{mpi.WithProfile(""), mpi.WithTrace(""), mpi.WithNoise(false)} // They are for the user's jobs.
	if os.Getenv(bootstrap.JoinTimeoutVariable) == "" {
		opts = append(opts, mpi.WithJoinTimeout(patience))
	}
	env, err := mpi.Init(opts...)
	if err != nil {
		return 0, err
	}
	all, problems, err := confer(env, r)
	if err != nil {
		_ = env.Engine().Abort(1, err.Error()) // The job may have failed already.
	}
	if err = cmp.Or(err, env.Close()); err != nil || env.World().Rank() != 0 {
		return 0, err
	}
	return conclude(all, problems), nil
}

// confer tries the way to the next rank. It gives rank 0 all reports, and the number of
// their problems.
func confer(env *mpi.Env, r *report) (all string, problems int, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("another host does not answer"))
	defer cancel()
	world := env.World().WithContext(ctx)
	if err := circulate(world); err != nil {
		return "", 0, err
	}
	if next := (world.Rank() + 1) % world.Size(); next != world.Rank() {
		r.good("the job", fmt.Sprintf("messages reach the next of its %d ranks over %s", world.Size(), env.Engine().Transport(next)))
	}
	var texts mpi.Blocks[byte]
	if err := mpi.Gatherv(world, &texts, []byte(r.String()), 0); err != nil {
		return "", 0, err
	}
	err = mpi.Reduce(world, mpi.One(&problems), []int{r.problems()}, mpi.Sum, 0)
	return string(texts.Data), problems, err
}

// conclude prints reports, and returns the exit status.
func conclude(reports string, problems int) int {
	fmt.Printf("%sproblems: %d\n", reports, problems)
	return min(problems, 1)
}
