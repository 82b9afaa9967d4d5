// Package erase holds the tests of erasing keys from whole lakes.
package erase
