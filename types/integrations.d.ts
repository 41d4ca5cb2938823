// The API's tokens, webhooks and notification channels.

declare namespace Api {
  interface Token extends Session {
    expires_at: string | null;
    created_at: string;
    created_by: string;
  }

  interface IssuedToken extends Token {
    token: string;
  }

  interface SubscriberStatus {
    state: "ok" | "untried" | "retrying" | "failing" | "disabled" | "stopped" | "paused";
    delivered: number;
    /** Only a webhook has it. */
    failures?: number;
    last_delivery_at: string | null;
    last_error: string | null;
    last_error_at: string | null;
  }

  /** A webhook or a notification channel. */
  interface Subscriber {
    id: string;
    name: string;
    url: string;
    types: string[];
    cameras: string[];
    tags: string[];
    paused: boolean;
    declared: boolean;
    status: SubscriberStatus;
    /** Only a channel has these two. */
    service?: string;
    escalate_after?: number;
    /** Only the response that issues a webhook's secret has it. */
    secret?: string;
  }

  interface DeliveryTest {
    delivered: boolean;
    error: string | null;
  }

  interface Jobs {
    notifications: { total: number; failing: number };
  }

  interface GetResponses {
    notifications: Record<string, Subscriber[]>;
    tokens: { tokens: Token[] };
    webhooks: Record<string, Subscriber[]>;
  }
}
