package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var leadingDays = regexp.MustCompile(`^([0-9]{1,5})d(.*)$`)

// ParseDuration reads a length of time that is not negative. Besides Go's units it knows days, as in "30d" or "1d12h".
func ParseDuration(text string) (time.Duration, error) {
	var days int
	rest := text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1])
		if rest = match[2]; rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(rest)
	total := d + time.Duration(days)*24*time.Hour
	if err != nil || d < 0 || total < 0 {
		return 0, fmt.Errorf("%q is not a length of time such as 90s, 10m, 26h or 30d", text)
	}
	return total, nil
}
