CREATE TABLE "firings" (
	"run_id" text PRIMARY KEY NOT NULL,
	"lane" text NOT NULL,
	"fingerprint" text,
	"said" text,
	"posts" boolean,
	"at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "incidents" (
	"id" text PRIMARY KEY NOT NULL,
	"group" text NOT NULL,
	"report_id" text NOT NULL,
	"source" text NOT NULL,
	"title" text NOT NULL,
	"url" text,
	"firing" boolean NOT NULL,
	"alerts" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "observations" (
	"id" bigserial PRIMARY KEY NOT NULL,
	"lane" text NOT NULL,
	"payload" jsonb NOT NULL,
	"received_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reports" (
	"id" text PRIMARY KEY NOT NULL,
	"number" bigserial NOT NULL,
	"conversation_id" text NOT NULL,
	"channel" text,
	"agent" text,
	"cluster" text NOT NULL,
	"reach" jsonb,
	"namespaces" text[],
	"subject" text,
	"subjects" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"objects" text[] DEFAULT '{}' NOT NULL,
	"title" text NOT NULL,
	"reason" text NOT NULL,
	"severity" text NOT NULL,
	"since" timestamp with time zone NOT NULL,
	"finding" jsonb,
	"clear_since" timestamp with time zone,
	"firing" boolean DEFAULT false NOT NULL,
	"chart" jsonb,
	"timeline" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"fingerprint" text NOT NULL,
	"investigated" text,
	"investigated_at" timestamp with time zone,
	"cooldown_ms" bigint NOT NULL,
	"round" integer DEFAULT 0 NOT NULL,
	"result" jsonb,
	"filed_by" text[] DEFAULT '{}' NOT NULL,
	"failure" text,
	"state" text DEFAULT 'open' NOT NULL,
	"opened_at" timestamp with time zone DEFAULT now() NOT NULL,
	"closed_at" timestamp with time zone,
	"closed_by" text,
	"snoozed_until" timestamp with time zone,
	"card_at" timestamp with time zone,
	"digest" text,
	"due_at" timestamp with time zone,
	CONSTRAINT "reports_number_unique" UNIQUE("number"),
	CONSTRAINT "reports_conversation_id_unique" UNIQUE("conversation_id")
);
--> statement-breakpoint
CREATE TABLE "watchers" (
	"cluster" text PRIMARY KEY NOT NULL,
	"agents" text[] DEFAULT '{}' NOT NULL,
	"scanned_at" timestamp with time zone,
	"lost_at" timestamp with time zone
);
--> statement-breakpoint
ALTER TABLE "firings" ADD CONSTRAINT "firings_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "incidents" ADD CONSTRAINT "incidents_report_id_reports_id_fk" FOREIGN KEY ("report_id") REFERENCES "public"."reports"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reports" ADD CONSTRAINT "reports_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "firings_lane" ON "firings" USING btree ("lane","at");--> statement-breakpoint
CREATE INDEX "firings_unsettled" ON "firings" USING btree ("run_id") WHERE "firings"."posts" is null;--> statement-breakpoint
CREATE INDEX "incidents_group" ON "incidents" USING btree ("group");--> statement-breakpoint
CREATE INDEX "incidents_report" ON "incidents" USING btree ("report_id");--> statement-breakpoint
CREATE INDEX "observations_lane" ON "observations" USING btree ("lane","id");--> statement-breakpoint
CREATE INDEX "reports_subject" ON "reports" USING btree ("subject");--> statement-breakpoint
CREATE INDEX "reports_open" ON "reports" USING btree ("cluster") WHERE "reports"."state" = 'open';--> statement-breakpoint
CREATE INDEX "reports_cards" ON "reports" USING btree ("channel","card_at");--> statement-breakpoint
CREATE INDEX "reports_digest" ON "reports" USING btree ("digest");--> statement-breakpoint
CREATE INDEX "reports_due" ON "reports" USING btree ("due_at") WHERE "reports"."due_at" is not null;