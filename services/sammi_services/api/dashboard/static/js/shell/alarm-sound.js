// The alarm tone, which is synthesised and so needs no audio file.

import { signal } from "@preact/signals";

/** The pitches of one alarm, in order. */
const TONE_FREQUENCIES_HZ = [880, 660, 880, 660];
/** The length of each pitch. */
const TONE_SECONDS = 0.22;
/** The initial amplitude of each pitch, from 0 to 1. */
const TONE_GAIN = 0.35;

const audioContext = new AudioContext();

/** Whether the browser allows sound. Most do only after a click or a key press in the page. */
export const isSoundAllowed = signal(audioContext.state === "running");

audioContext.addEventListener("statechange", () => {
  isSoundAllowed.value = audioContext.state === "running";
});
for (const eventType of ["click", "keydown"])
  addEventListener(eventType, () => audioContext.state === "running" || audioContext.resume(), { capture: true });

/** Plays the alarm tone once. Does nothing while the browser blocks sound. */
export function playAlarmTone() {
  if (audioContext.state !== "running") return;
  for (const [index, frequency] of TONE_FREQUENCIES_HZ.entries()) {
    const startTime = audioContext.currentTime + index * TONE_SECONDS;
    const oscillator = new OscillatorNode(audioContext, { type: "triangle", frequency });
    const envelope = new GainNode(audioContext);
    envelope.gain.setValueAtTime(TONE_GAIN, startTime).linearRampToValueAtTime(0, startTime + TONE_SECONDS);
    oscillator.connect(envelope).connect(audioContext.destination);
    oscillator.start(startTime);
    oscillator.stop(startTime + TONE_SECONDS);
  }
}
