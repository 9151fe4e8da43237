CREATE TABLE "install" (
	"singleton" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"id" text NOT NULL,
	"key_check" text NOT NULL
);
