// Package twohosts is a test bed: two hosts made of Linux name spaces, with real
// sshd and Slurm on request.
//
// All configuration, keys and state are in a temporary directory, no name space has
// a name, and no packet leaves the link between the two. When the test's process
// ends, however that happens, the hosts and all that runs on them end too.
package twohosts
