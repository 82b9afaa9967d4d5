package lake

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Process identifies the process in which a whole run takes place.
type Process struct {
	PID int `json:"pid"`
	// Scope is the same for two processes only if a process id means the same to both. It is empty if that cannot be told.
	Scope string `json:"scope"`
	// Birth tells the process from a later one with its id, where the system says when a process began.
	Birth string `json:"birth,omitempty"`
}

// running holds the ids of this process's runs that have not ended.
var running sync.Map

// StartInProcess notes that a run takes place in this process until end is called, and returns the process.
func StartInProcess(run string) (_ *Process, end func()) {
	running.Store(run, true)
	birth, _ := inspect(os.Getpid())
	return &Process{PID: os.Getpid(), Scope: processScope(), Birth: birth}, func() { running.Delete(run) }
}

// abandoned reports whether the process is known to have left the run. In doubt, it has not.
func (p *Process) abandoned(run string) bool {
	if p == nil || p.PID <= 0 || p.Scope == "" || p.Scope != processScope() {
		return false
	}
	if p.PID == os.Getpid() {
		_, ok := running.Load(run)
		return !ok
	}
	if errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH) {
		return true
	}
	birth, zombie := inspect(p.PID)
	return zombie || birth != "" && p.Birth != "" && birth != p.Birth
}

// inspect reads a process's start time and state from /proc, where there is one.
func inspect(pid int) (birth string, zombie bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which is in parentheses and may hold anything.
	const stateField, startField = 0, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startField {
		return "", false
	}
	return fields[startField], fields[stateField] == "Z"
}
