package demo

import (
	"os"
	"runtime"
	"testing"
)

func TestPasses(t *testing.T) {
	wanted, err := os.ReadFile("testdata/arch.txt")
	if err != nil || string(wanted) != runtime.GOARCH+"\n" {
		t.Fatalf("running on %s, wanted %q (%v)", runtime.GOARCH, wanted, err)
	}
}

func TestFails(t *testing.T) {
	host, _ := os.Hostname()
	t.Fatalf("this fails on purpose, on the host %s", host)
}

func TestSkipped(t *testing.T) {
	t.Skip("needs a GPU")
}
