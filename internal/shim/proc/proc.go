// Package proc reads the kernel's table of processes.
package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Stat is what /proc says of one process.
type Stat struct {
	Parent int
	Zombie bool
	// Started is in clock ticks since boot. It tells a process from a later one with the same pid.
	Started string
}

// Pids lists every visible process.
func Pids() ([]int, error) { return numbersIn("/proc") }

// Descriptors lists this process's open descriptors.
func Descriptors() ([]int, error) { return numbersIn("/proc/self/fd") }

func numbersIn(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// Read returns one of a process's files, such as "environ".
func Read(pid int, file string) ([]byte, error) {
	return os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
}

// StatOf describes a process.
func StatOf(pid int) (Stat, error) {
	line, err := Read(pid, "stat")
	if err != nil {
		return Stat{}, err
	}
	// Counted from after the command's name, which may itself hold spaces and brackets.
	const state, parent, started = 0, 1, 19
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= started {
		return Stat{}, fmt.Errorf("the status of process %d is cut short", pid)
	}
	parentPid, err := strconv.Atoi(fields[parent])
	return Stat{Parent: parentPid, Zombie: fields[state] == "Z", Started: fields[started]}, err
}
