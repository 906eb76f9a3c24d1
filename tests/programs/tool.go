// Usage: tool show PATH | save PATH TEXT | spin | greet TEXT
package main

import (
	"fmt"
	"os"
)

func main() {
	var err error
	switch os.Args[1] {
	case "show":
		var text []byte
		text, err = os.ReadFile(os.Args[2])
		os.Stdout.Write(text)
	case "save":
		err = os.WriteFile(os.Args[2], []byte(os.Args[3]), 0o644)
	case "spin":
		for {
		}
	default:
		fmt.Printf("%s <%s>", os.Getenv("GREETING"), os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "can't open", os.Args[2])
		os.Exit(3)
	}
}
