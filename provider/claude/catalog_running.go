package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// presence is the note that a CLI keeps in sessions/PID.json while it runs. One that is killed leaves it behind.
type presence struct {
	PID       int    `json:"pid"`
	SessionID string `json:"sessionId"`
	// Started is the process's start time as the kernel gives it. Older versions leave it out.
	Started string `json:"procStart"`
}

// Running implements provider.Catalog. It sees a CLI in one of this machine's containers too.
func (Provider) Running(dir string) ([]string, error) {
	var notes []presence
	// dir may be the config folder, or up to two levels inside it.
	for _, up := range []string{".", "..", "../.."} {
		folder, err := filepath.EvalSymlinks(dir + "/" + up + "/sessions")
		if err != nil {
			continue
		}
		entries, _ := os.ReadDir(folder) // It may be anyone's folder of that name.
		for _, entry := range entries {
			var note presence
			if filepath.Ext(entry.Name()) == ".json" && readSmallJSON(filepath.Join(folder, entry.Name()), &note) == nil {
				notes = append(notes, note)
			}
		}
	}
	if len(notes) == 0 {
		return nil, nil
	}
	processes, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("look for running CLIs: %w", err)
	}
	var ids []string
	for _, process := range processes {
		pids, started := identifyProcess(process.Name())
		for _, note := range notes {
			if slices.Contains(pids, strconv.Itoa(note.PID)) && (note.Started == "" || note.Started == started) {
				ids = append(ids, note.SessionID)
			}
		}
	}
	return ids, nil
}

// identifyProcess returns a live process's id in each of its namespaces, and its start time.
func identifyProcess(pid string) (pids []string, started string) {
	const stateField, startField = 0, 19
	stat, _ := os.ReadFile("/proc/" + pid + "/stat") // What is no process, or has just ended, has no fields.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startField || fields[stateField] == "Z" {
		return nil, ""
	}
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, nested, _ := strings.Cut(string(status), "\nNSpid:")
	nested, _, _ = strings.Cut(nested, "\n")
	return append(strings.Fields(nested), pid), fields[startField]
}
