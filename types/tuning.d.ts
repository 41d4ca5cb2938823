// The API's explanations, trials, false alarms and settings history.

declare namespace Api {
  interface Explanation {
    box: Box;
    subject: string | null;
    type: string | null;
    reported: boolean;
    reason: string;
    summary: string;
    setting: string | null;
    value: number | null;
    zone: string | null;
    stationary_seconds: number;
    confidence: number | null;
    scores: Record<string, number>;
    owner: string | null;
  }

  interface Explanations extends FrameSize {
    explanations: Explanation[];
  }

  interface TrialAlarm {
    outcome: "added" | "removed" | "retained";
    type: string;
    box: Box | null;
    zone: string | null;
    current_time: string | null;
    proposed_time: string | null;
    summary: string | null;
  }

  interface TrialReport extends FrameSize {
    since: string | null;
    until: string | null;
    alarms: TrialAlarm[];
  }

  interface Suppression {
    id: string;
    event: string;
    type: string;
    by: string;
    created_at: string;
    expires_at: string;
  }

  interface FalseAlarmRate {
    alarms: number;
    reviewed: number;
    false_alarms: number;
    rate: number | null;
    false_alarms_per_day: number;
  }

  interface SettingDifference {
    setting: string;
    old: unknown;
    new: unknown;
  }

  interface SettingsChange {
    revision: number;
    at: string;
    by: string;
    differences: SettingDifference[];
    can_undo: boolean;
  }
}
