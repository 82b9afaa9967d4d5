package dv

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
)

const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

var errZ85 = errors.New("the text is not valid Z85")

// EncodeZ85 spells bytes in Z85, padding them with zeros to a multiple of four.
func EncodeZ85(data []byte) string {
	var text []byte
	for len(data) > 0 {
		var word [4]byte
		data = data[copy(word[:], data):]
		var group [5]byte
		for i, n := 4, binary.BigEndian.Uint32(word[:]); i >= 0; i, n = i-1, n/85 {
			group[i] = alphabet[n%85]
		}
		text = append(text, group[:]...)
	}
	return string(text)
}

// DecodeZ85 reads Z85. It also takes the Rust writers' short last group, in which each leading '#'
// stands for an absent byte. No whole group starts with '#', as its value would not fit in four bytes.
func DecodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, errZ85
	}
	data := make([]byte, 0, len(text)/5*4)
	for ; text != ""; text = text[5:] {
		group := text[:5]
		if len(text) == 5 {
			group = strings.TrimLeft(group, "#")
		}
		absent := 5 - len(group)
		var n uint64
		for i := range len(group) {
			digit := strings.IndexByte(alphabet, group[i])
			if digit < 0 {
				return nil, errZ85
			}
			n = n*85 + uint64(digit)
		}
		if absent > 3 || n > math.MaxUint32>>(8*absent) {
			return nil, errZ85
		}
		var word [4]byte
		binary.BigEndian.PutUint32(word[:], uint32(n))
		data = append(data, word[absent:]...)
	}
	return data, nil
}
