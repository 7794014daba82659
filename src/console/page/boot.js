// Runs before the modules. A browser gives up on all of them if one fails to arrive.
// So this loads the page again, and in the end says that it cannot.

{
  const MAX_ATTEMPTS = 3;
  // Several files can fail in one load, which is still one attempt.
  const attempts = Number(sessionStorage.getItem("attempts")) + 1;
  addEventListener(
    "error",
    (event) => {
      if (!(event.target instanceof HTMLScriptElement || event.target instanceof HTMLLinkElement)) return;
      sessionStorage.setItem("attempts", String(attempts));
      if (attempts < MAX_ATTEMPTS) setTimeout(() => location.reload(), 500);
    },
    { capture: true },
  );
}
