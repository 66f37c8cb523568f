// Package build says which hubkeeper this is.
package build

// Version is set by the linker: see the Makefile.
var Version = "unversioned"
