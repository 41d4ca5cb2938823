declare namespace Api {
  interface Evidence {
    camera: string;
    subject: string;
    type: string;
    time: string;
    hold: { reason: string; by: string; at: string } | null;
  }
  interface ErasureResult {
    evidence: number;
    events: number;
    tracks: number;
    held: number;
    complete: boolean;
  }
}
