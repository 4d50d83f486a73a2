package launch

import (
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/report"
	"github.com/gompi/gompi/internal/settings"
)

// startRecording collects the ranks' profiles and noise, wherever they run.
func (s *supervisor) startRecording(cfg Config) (err error) {
	if cfg.Unrecorded {
		return nil
	}
	s.server.Collect(bootstrap.TopicNoise, s.survey.Collect)
	environ := slices.Concat(os.Environ(), cfg.Environ, cfg.Programs[0].Environ)
	s.collector, err = report.Open(cfg.size(), meter.Files{
		Profile: bootstrap.Getenv(environ, settings.ProfileVariable), Trace: bootstrap.Getenv(environ, settings.TraceVariable),
	})
	if err == nil {
		s.server.Collect(bootstrap.TopicProfile, s.collector.Take)
	}
	return err
}

// finishRecording writes the files of a job that has ended, with the given failure or
// none. It returns an exit status for that.
func (s *supervisor) finishRecording(failure string, abandon <-chan struct{}) (status int) {
	if s.collector == nil {
		return 0
	}
	summary, err := s.collector.Finish(failure)
	if err != nil {
		summary, status = summary+err.Error(), statusFailure
	}
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		for line := range strings.Lines(summary) {
			Complain(line)
		}
		if noise := s.survey.Report(s.server.Size); noise != "" {
			Complain(noise)
		}
	}()
	select {
	case <-printed:
	case <-abandon:
	}
	return status
}
