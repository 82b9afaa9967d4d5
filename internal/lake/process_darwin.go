package lake

import "syscall"

// processScope names the host's boot.
func processScope() string {
	boot, _ := syscall.Sysctl("kern.bootsessionuuid")
	return boot
}
