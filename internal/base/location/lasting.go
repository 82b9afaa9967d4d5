package location

import (
	"errors"
	"path/filepath"
	"slices"
)

// LastingVariable is set for a process whose disk is thrown away when it ends. It lists the folders that are not.
const LastingVariable = "ATLAS_LASTING"

// CheckLasting refuses a place to write that would be lost with the process. The error reads on from the place's name.
func CheckLasting(getenv func(string) string, uri string) error {
	list := getenv(LastingVariable)
	if list == "" || !IsLocal(uri) {
		return nil
	}
	_, path := Cut(uri)
	path, err := filepath.Abs(path)
	if err != nil || slices.ContainsFunc(filepath.SplitList(list), func(folder string) bool {
		folder, _ = filepath.Abs(folder) // The same has just succeeded for the path.
		return Same(folder, path) || Within(folder, path)
	}) {
		return err
	}
	return errors.New("lies in a container, and would be thrown away with it")
}
