package lake

import (
	"os"
	"strconv"
	"strings"
)

// processScope names the host, its boot and the pid namespace.
func processScope() string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	// A /proc that was mounted for another namespace has other ids.
	if self, _ := os.Readlink("/proc/self"); len(boot) == 0 || namespace == "" || self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	return host + " " + strings.TrimSpace(string(boot)) + " " + namespace
}
