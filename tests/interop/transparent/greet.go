// Prints the first line that each of its arguments sends. Built without cgo, it has a resolver of its own.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
)

func main() {
	for _, address := range os.Args[1:] {
		server, err := net.Dial("tcp", address)
		if err != nil {
			log.Fatal(err)
		}
		line, err := bufio.NewReader(server).ReadString('\n')
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(line)
	}
}
