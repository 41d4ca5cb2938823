// The API's ONVIF requests and CSV imports.

declare namespace Api {
  interface OnvifDevice {
    host: string;
    address: string;
    name: string;
    model: string;
    location: string;
    error: string | null;
  }

  interface OnvifDiscovery {
    devices: OnvifDevice[];
    error: string | null;
  }

  interface OnvifProfile {
    token: string;
    name: string;
    codec: string | null;
    width: number | null;
    height: number | null;
    fps: number | null;
    url: string;
  }

  interface OnvifChannel {
    name: string;
    profiles: OnvifProfile[];
    selected: OnvifProfile;
    reason: string;
  }

  interface OnvifInspection {
    ok: boolean;
    error: string | null;
    tls_fingerprint: string | null;
    host: string;
    manufacturer: string;
    model: string;
    channels: OnvifChannel[];
  }

  interface ImportRow {
    row: number;
    id: string | null;
    action: "added" | "changed" | "unchanged" | "invalid";
    differences: SettingDifference[];
    error: string | null;
  }

  interface ImportReport {
    written: boolean;
    rows: ImportRow[];
    ignored_columns: string[];
    encoding: string;
  }
}
