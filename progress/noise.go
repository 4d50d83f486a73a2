package progress

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise"
	"github.com/gompi/gompi/profile"
)

// A rank with [WithNoise] reports its process's noise when the job fails and when it
// closes. Of ranks that share a process, rank 0 does.

// A noiseLog is a rank's part in that.
type noiseLog struct {
	meter *noise.Meter // Nil unless the rank measures.
	// survey is nil unless the rank prints the job's noise.
	survey *noise.Survey
}

// prepareNoise must come before rank 0's card lets other ranks report.
func (e *Engine) prepareNoise() {
	if s := new(noise.Survey); e.settings.Noise && e.job.Collect(bootstrap.TopicNoise, s.Collect) {
		e.noise.survey = s
	}
}

func (e *Engine) startNoise() {
	if info := e.job.Info(); e.settings.Noise && (!info.InProcess || e.rank == 0) {
		e.noise.meter = noise.Start(info)
	}
}

func (e *Engine) reportNoise() {
	if m := e.noise.meter; m != nil {
		data, _ := json.Marshal(m.Read())            // It is plain data.
		_ = e.job.Report(bootstrap.TopicNoise, data) // The survey shows a rank with none.
	}
}

// endNoise must come after the rank has left, which rank 0 of processes does last.
func (e *Engine) endNoise() {
	if e.noise.meter != nil {
		e.noise.meter.Close()
	}
	if e.noise.survey == nil {
		return
	}
	processes := e.Size()
	if e.job.Info().InProcess {
		processes = 1
	}
	fmt.Fprint(os.Stderr, "gompi: ", e.noise.survey.Report(processes))
}

// intruders returns the worst, for a profile.
func (e *Engine) intruders() (worst []profile.Intruder) {
	const most = 16
	if e.noise.meter == nil {
		return nil
	}
	all := e.noise.meter.Read().Intruders
	for _, in := range all[:min(len(all), most)] {
		worst = append(worst, profile.Intruder(in))
	}
	return worst
}
