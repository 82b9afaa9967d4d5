package location

import (
	"errors"
	"path/filepath"
	"slices"
)

// LastingVariable is set for a process whose disk is thrown away when it ends. It lists the folders that are not,
// and "." if what the process leaves in its working folder is handed to its caller.
const LastingVariable = "ATLAS_LASTING"

// CheckLasting refuses a place for a table or a replica that the next process would not find. The error reads on from the place's name.
func CheckLasting(getenv func(string) string, uri string) error {
	return checkLasting(getenv(LastingVariable), uri, false)
}

// CheckReturned is CheckLasting for a command's own output, which may also be handed to the caller.
func CheckReturned(getenv func(string) string, uri string) error {
	return checkLasting(getenv(LastingVariable), uri, true)
}

func checkLasting(list, uri string, returned bool) error {
	if list == "" || !IsLocal(uri) {
		return nil
	}
	_, path := Cut(uri)
	path, err := filepath.Abs(path)
	if err != nil || slices.ContainsFunc(filepath.SplitList(list), func(entry string) bool {
		folder, _ := filepath.Abs(entry) // The same has just succeeded for the path.
		return (returned || entry != ".") && (Same(folder, path) || Within(folder, path))
	}) {
		return err
	}
	return errors.New("lies in a container, and would be thrown away with it")
}
