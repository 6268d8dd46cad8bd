package monitoring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/troupe-broker/troupe/tests/wire"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t    *testing.T
	ctx  context.Context
	site string
}

func openBrowser(t *testing.T, address string) *browser {
	// No name resolves, so nothing can be loaded from elsewhere.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopProcess)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	wire.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.IsException() || strings.Contains(m.String(), "Content Security Policy")) {
				t.Errorf("the page reported: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
	return &browser{t, ctx, "http://" + address}
}

func get[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, wire.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.text())
	}
	return result
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	get(b, chromedp.Steps(steps...))
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site + path))
}

// text is empty while a page loads.
func (b *browser) text() string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState == "complete" && !window.leaving ? document.body.innerText : ""`))
	return text
}

// see waits until the page shows all of some texts at once.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(wire.Patience); ; time.Sleep(50 * time.Millisecond) {
		page, absent := b.text(), ""
		for _, text := range texts {
			if !strings.Contains(page, text) {
				absent = text
			}
		}
		if absent == "" && page != "" {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("the page never showed %q:\n%s", absent, page)
		}
	}
}

func (b *browser) seeNo(text string) {
	b.t.Helper()
	if b.see(); strings.Contains(b.text(), text) {
		b.t.Fatalf("the page shows %q:\n%s", text, b.text())
	}
}

// follow clicks the link with some text. It does so in one step, since a live
// page replaces its links.
func (b *browser) follow(text string) {
	b.t.Helper()
	b.see(text)
	get(b, chromedp.Evaluate[bool](fmt.Sprintf(`[...document.links].find((a) => a.innerText.trim() == %q).click(), window.leaving = true`, text)))
	b.see()
}

// press works a button or a summary from the keyboard.
func (b *browser) press(selector string) {
	b.t.Helper()
	get(b, chromedp.Evaluate[bool](fmt.Sprintf(`document.querySelector(%q).focus(), true`, selector)))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// submit fills in the form of a button, from pairs of name and value, presses the
// button, and says yes if it is asked.
func (b *browser) submit(button string, fields ...string) {
	b.t.Helper()
	script := fmt.Sprintf(`window.confirm = () => true; window.leaving = true; var form = document.querySelector(%q).form;`, button)
	for i := 0; i < len(fields); i += 2 {
		script += fmt.Sprintf(`form.elements[%q].value = %q;`, fields[i], fields[i+1])
	}
	get(b, chromedp.Evaluate[bool](script+"true"))
	b.press(button)
	b.see()
}

// review checks the page in a wide, light window and in a narrow, dark one.
func (b *browser) review(name string) {
	b.t.Helper()
	const faults = `[
		document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
		document.querySelectorAll("h1").length != 1 && "it needs one heading",
		document.querySelector(".injected") && "a user's text became markup",
		[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].some((e) => !e.labels.length && !e.ariaLabel) && "a field has no label",
	].filter(Boolean).join(", ")`
	for _, look := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(look.width, 800), prefer(look.scheme))
		if found := get(b, chromedp.Evaluate[string](faults)); found != "" {
			b.t.Errorf("%s at %d px: %s", name, look.width, found)
		}
		if *screenshots != "" {
			wire.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.scheme+".png"), get(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

func prefer(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})
}
