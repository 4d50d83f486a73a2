//go:build cluster && linux

package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// example returns the block of docs/clusters.md that starts with the given text.
func example(t *testing.T, start string) string {
	page := must(os.ReadFile("../../docs/clusters.md"))
	block := regexp.MustCompile("(?s)```\\w+\n(" + regexp.QuoteMeta(start) + ".*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	return string(block[1])
}

func TestSlurmScript(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.StartSlurm()
	// Only the first node has the programs.
	b.N1.Shell("cp bin/gompirun local/; cp bin/cg local/solver")
	j := b.newJob(t)
	j.start(b.N1, "PATH="+b.Path("local")+":/usr/bin:/bin", "sbatch", "--wait", "--chdir", b.Path("local"),
		"--output", b.Path("slurm.out"), b.Write("job.sh", example(t, "#!/bin/sh\n#SBATCH"))).succeed()
	output := string(must(os.ReadFile(b.Path("slurm.out"))))
	requireZeta(t, output)
	assert.Contains(t, output, "ranks 4")
}

// An object has the fields of a Service and a Job that matter here.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ClusterIP                string `yaml:"clusterIP"`
		Selector                 map[string]string
		CompletionMode           string `yaml:"completionMode"`
		Completions, Parallelism int
		Template                 struct {
			Spec struct {
				Subdomain  string
				Containers []struct {
					Env []struct {
						Name, Value string
						ValueFrom   struct {
							SecretKeyRef struct{ Key string } `yaml:"secretKeyRef"`
						} `yaml:"valueFrom"`
					}
				}
			}
		}
	}
}

func TestKubernetesManifest(t *testing.T) {
	t.Parallel()
	var service, job object
	objects := yaml.NewDecoder(strings.NewReader(example(t, "apiVersion")))
	require.NoError(t, objects.Decode(&service))
	require.NoError(t, objects.Decode(&job))
	pod := job.Spec.Template.Spec
	// On these terms, Kubernetes runs all pods at once and gives them the names below.
	require.Equal(t, []string{"Service", "None", pod.Subdomain, job.Metadata.Name},
		[]string{service.Kind, service.Spec.ClusterIP, service.Metadata.Name, service.Spec.Selector["job-name"]})
	require.Equal(t, []any{"Job", "Indexed", job.Spec.Completions}, []any{job.Kind, job.Spec.CompletionMode, job.Spec.Parallelism})

	b := newBed(t)
	j := b.newJob(t)
	for index := job.Spec.Completions - 1; index >= 0; index-- {
		command := []string{"HOME=/nonexistent", fmt.Sprint("JOB_COMPLETION_INDEX=", index)}
		for _, v := range pod.Containers[0].Env {
			if v.ValueFrom.SecretKeyRef.Key != "" {
				v.Value = "bm90IHJhbmRvbSwgYnV0IGxvbmcgZW5vdWdoIGZvciBhIHRlc3Q=\n"
			}
			command = append(command, v.Name+"="+v.Value)
		}
		// A pod's name resolves only once the pod exists.
		h := b.Hosts()[index%2]
		h.Shell(fmt.Sprintf("echo %s %s-%d.%s >>hosts", h.Address, job.Metadata.Name, index, pod.Subdomain))
		j.start(h, append(command, "cg")...)
	}
	requireZeta(t, j.succeed())
}
