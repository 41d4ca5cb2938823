// The API's audit log and single sign-on.

declare namespace Api {
  interface AuditEntry {
    id: string;
    at: string;
    actor: string;
    action: string;
    target: string;
    differences: SettingDifference[];
  }

  interface SsoSession {
    user: string;
    role: Session["role"];
    tags: string[];
    created_at: string;
    expires_at: string;
  }

  interface GetResponses {
    audit: { entries: AuditEntry[]; next: string | null };
    sso: { enabled: boolean };
    "sso-sessions": { sessions: SsoSession[] };
  }
}
