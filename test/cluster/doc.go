// Package cluster runs jobs across the two hosts of package twohosts, under each
// real launcher. Its tests have the build tag cluster, and .ci/cluster installs what
// they need. The tag long adds the slower cases.
package cluster
